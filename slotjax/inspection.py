"""What is in a corpus, and what is wrong with it."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from slotjax.data.open_slots import profile_slots
from slotjax.records import Corpus, Example

RARE_SPANS = 10
Problem = dict[str, Any]


def inspect_corpus(corpus: Corpus) -> dict[str, Any]:
    splits = corpus.splits()
    spans = {
        name: Counter(tag[2:] for example in examples for tag in example.tags if tag[0] == "B")
        for name, examples in splits.items()
    }
    profiles = profile_slots(corpus.train)
    slots: dict[str, dict[str, Any]] = {
        slot: {name: counts[slot] for name, counts in spans.items()}
        for slot in sorted({slot for counts in spans.values() for slot in counts})
    }
    for slot, profile in profiles.items():
        is_open = profile.is_open if corpus.open_slots is None else slot in corpus.open_slots
        slots[slot] |= {"distinct": profile.distinct, "words": profile.words, "open": is_open}
    problems = [*_slot_problems(slots), *_sentence_problems(splits)]
    return {
        "splits": {name: _summary(examples, spans[name]) for name, examples in splits.items()},
        "slots": slots,
        "intents": dict(Counter(e.intent for part in splits.values() for e in part if e.intent).most_common()),
        "problems": [problem for problem in problems if problem["count"]],
    }


def _summary(examples: Sequence[Example], spans: Counter[str]) -> dict[str, Any]:
    lengths = [len(example.tokens) for example in examples]
    return {
        "sentences": len(examples),
        "words": sum(lengths),
        "spans": spans.total(),
        "slots": len(spans),
        "shortest": min(lengths),
        "median": statistics.median_low(lengths),
        "longest": max(lengths),
    }


def _problem(description: str, cases: Sequence[str]) -> Problem:
    return {"problem": description, "count": len(cases), "cases": cases}


def _slot_problems(slots: dict[str, dict[str, int]]) -> Iterator[Problem]:
    trained = {slot: counts.get("train", 0) for slot, counts in slots.items()}
    rare = [f"{slot} ({count})" for slot, count in trained.items() if 0 < count < RARE_SPANS]
    yield _problem(f"rare slots, with fewer than {RARE_SPANS} training spans", rare)
    yield _problem("slots missing from train, which count as misses", [slot for slot in slots if not trained[slot]])
    yield _problem("slot names that differ only in case", _case_twins(slots))


def _intent_problems(examples: Sequence[Example]) -> Iterator[Problem]:
    if intents := sorted({example.intent for example in examples if example.intent}):
        yield _problem("intents that differ only in case", _case_twins(intents))
        yield _problem("sentences without an intent", [example.origin for example in examples if not example.intent])


def _case_twins(names: Collection[str]) -> list[str]:
    spellings = Counter(name.lower() for name in names)
    return [name for name in names if spellings[name.lower()] > 1]


def _sentence_problems(splits: dict[str, Sequence[Example]]) -> Iterator[Problem]:
    examples = [example for part in splits.values() for example in part]
    yield _problem(
        "sentences with an illegal tag sequence (a span that opens without B-)",
        [example.origin for example in examples if example.repaired],
    )
    yield from _intent_problems(examples)
    copies = defaultdict(list)
    for example in examples:
        copies[example.folded_text()].append(example)
    yield _problem(
        "conflicting duplicates, with the same text and other labels",
        [
            f"{first.origin} and {other.origin}"
            for first, *others in copies.values()
            for other in others
            if _labels(other) != _labels(first)
        ],
    )
    keys = {name: {example.folded_text() for example in part} for name, part in splits.items()}
    for earlier, later in itertools.combinations(splits, 2):
        shared = [example.origin for example in splits[later] if example.folded_text() in keys[earlier]]
        yield _problem(f"sentences of {later} that overlap with {earlier}", shared)


def _labels(example: Example) -> tuple[Any, ...]:
    return example.intent, [(slot, example.text[a:b].lower().split()) for a, b, slot in example.character_spans()]
