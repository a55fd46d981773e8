"""Greedy and iterative delexicalization, the baselines of Ray et al. 2019, reconstructed from their description.

A model that was also trained on sentences with a placeholder for each value tags rewritten sentences, and its
tags are mapped back to the original words.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slotjax.data.augment import replace_values, values_by_slot
from slotjax.data.sentences import Tagged
from slotjax.data.words import Sentences, normal_form
from slotjax.records import Example
from slotjax.tags import Span, spans_of, tags_of

# The spans of the original sentence that are replaced, in order.
Rewrite = tuple[Span, ...]
Tag = Callable[[Sentences], list[Tagged]]

_BEAM = 3
_MAX_ROUNDS = 5


def placeholder(slot: str) -> str:
    return f"<{slot}>"


@dataclass(frozen=True)
class Delexicalizer:
    # The slots that have a placeholder, and the training values that stand for them, with spaces between words.
    slots: Sequence[str]
    values: Mapping[str, str]
    iterative: bool = False
    # A placeholder may absorb a neighbour whose tag entropy is above this.
    threshold: float = 1.0

    @classmethod
    def fit(
        cls, examples: Sequence[Example], slots: Collection[str], iterative: bool, threshold: float
    ) -> Delexicalizer:
        """Keeps a value if more than half of its occurrences in the training text are spans of one slot."""
        as_slot: dict[str, Counter[str]] = defaultdict(Counter)
        for slot, values in values_by_slot(examples).items():
            for value in values if slot in slots else ():
                as_slot[_key(value)][slot] += 1
        everything = cls(sorted(slots), {value: counts.most_common(1)[0][0] for value, counts in as_slot.items()})
        matched = Counter(
            _key(example.tokens[start:end])
            for example in examples
            for start, end, _ in everything._matches(example.tokens)
        )
        kept = {value: slot for value, slot in everything.values.items() if as_slot[value][slot] > matched[value] / 2}
        return cls(everything.slots, kept, iterative, threshold)

    def copies(self, examples: Sequence[Example], rate: float, rng: np.random.Generator) -> list[Example]:
        """Extra training sentences, in which a share of the values are placeholders."""

        def draw(slot: str) -> list[str] | None:
            return [placeholder(slot)] if slot in self.slots and rng.random() < rate else None

        return [copy for example in examples if (copy := replace_values(example, draw)) is not example]

    def tag(self, sentences: Sentences, tag: Tag) -> list[Tagged]:
        """Tags the original sentences through rewritten ones."""
        tried: list[dict[Rewrite, Tagged]] = [{} for _ in sentences]
        pending = {index: self._first_rewrites(words) for index, words in enumerate(sentences)}
        best: dict[int, Rewrite] = {}
        for _ in range(_MAX_ROUNDS if self.iterative else 1):
            jobs = [(index, rewrite) for index, rewrites in pending.items() for rewrite in rewrites]
            answers = tag([_rewritten(sentences[index], rewrite) for index, rewrite in jobs])
            for (index, rewrite), answer in zip(jobs, answers, strict=True):
                tried[index][rewrite] = answer
            searching, pending = pending, {}
            for index in searching:
                seen, length = tried[index], len(sentences[index])
                ranked = sorted(seen, key=lambda rewrite: np.mean(seen[rewrite].extras["entropy"]))
                if best.get(index) != ranked[0]:
                    best[index] = ranked[0]
                    edits = {edit for rewrite in ranked[:_BEAM] for edit in self._edits(rewrite, seen[rewrite], length)}
                    pending[index] = sorted(edits - seen.keys())
        return [_expanded(best[index], tried[index][best[index]], len(words)) for index, words in enumerate(sentences)]

    @cached_property
    def _longest(self) -> int:
        return max((value.count(" ") + 1 for value in self.values), default=0)

    def _matches(self, words: Sequence[str]) -> Rewrite:
        """The longest known values, from left to right."""
        forms, found, start = [normal_form(word) for word in words], [], 0
        while start < len(forms):
            ends = range(min(len(forms), start + self._longest), start, -1)
            end = next((end for end in ends if " ".join(forms[start:end]) in self.values), None)
            if end is not None:
                found.append((start, end, self.values[" ".join(forms[start:end])]))
            start = end or start + 1
        return tuple(found)

    def _first_rewrites(self, words: Sequence[str]) -> list[Rewrite]:
        matches = self._matches(words)
        return sorted({(), matches, *((match,) for match in matches)}) if self.iterative else [matches]

    def _edits(self, rewrite: Rewrite, answer: Tagged, length: int) -> Iterator[Rewrite]:
        """Replaces a predicted span, alone or with an uncertain neighbour."""
        edges = _edges(rewrite, length)
        unsure = [False, *(entropy > self.threshold for entropy in answer.extras["entropy"]), False]
        for first, last, slot in spans_of(answer.tags):
            if slot in self.slots:
                for left, right in itertools.product({0, int(unsure[first])}, {0, int(unsure[last + 1])}):
                    start, end = edges[first - left], edges[last + right]
                    others = [span for span in rewrite if span[1] <= start or span[0] >= end]
                    yield tuple(sorted([*others, (start, end, slot)]))


def _key(value: Sequence[str]) -> str:
    return " ".join(map(normal_form, value))


def _rewritten(words: Sequence[str], rewrite: Rewrite) -> list[str]:
    rewritten = list(words)
    for start, end, slot in reversed(rewrite):
        rewritten[start:end] = [placeholder(slot)]
    return rewritten


def _edges(rewrite: Rewrite, length: int) -> list[int]:
    """The original position at which each rewritten word starts, then the length."""
    swallowed = {position for start, end, _ in rewrite for position in range(start + 1, end)}
    return [position for position in range(length + 1) if position not in swallowed]


def _expanded(rewrite: Rewrite, answer: Tagged, length: int) -> Tagged:
    edges, confidence, spans = _edges(rewrite, length), [0.0] * length, []
    for first, last, slot in spans_of(answer.tags):
        spans.append((edges[first], edges[last], slot))
        confidence[edges[last] - 1] = answer.confidence[last - 1]
    return Tagged(tags_of(spans, length), confidence, answer.extras)
