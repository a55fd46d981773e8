"""Text to tokens, in the way that a model's training data was split."""

import bisect
import functools
import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import regex

from slotjax.data.memo import Memo
from slotjax.data.words import normal_form
from slotjax.records import Example, Offsets, offsets_of
from slotjax.tags import OUTSIDE, Span, spans_of, tags_of

# Scripts written without spaces are read one character at a time.
_SPACELESS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}ー]"
_LETTERS = rf"[\p{{L}}--{_SPACELESS}][[\p{{L}}--{_SPACELESS}]\p{{M}}\u00ad\u200c\u200d]*+"
_DIGITS = r"\p{N}[\p{N}\p{M}]*+"
_RUNS = {"letters": _LETTERS, "digits": _DIGITS}
_SENTENCE_MARK = regex.compile(r"[\p{Terminal_Punctuation}\p{Quotation_Mark}¿¡…]+")
_WORDLIKE = regex.compile(r"[\p{L}\p{N}]")
# A mark between two letters or digits, or the empty place between a letter and a digit.
_JOINT = regex.compile(r"(?<=[\p{L}\p{N}])[\p{P}\p{S}](?=[\p{L}\p{N}])|(?<=\p{L})(?=\p{N})|(?<=\p{N})(?=\p{L})")
_LONGEST_COMPOUND = 12
_MIN_ENDING_COUNT = 3


@functools.cache
def _pattern(joiners: str, alphanumeric: bool, *spelled: str) -> regex.Pattern[str]:
    runs = "|".join(run for name, run in _RUNS.items() if name not in spelled) or "(?!)"
    run = f"(?:{runs}){'++' if alphanumeric else ''}"
    word = f"{run}(?:[{regex.escape(joiners, special_only=False)}]{run})*+" if joiners else run
    # Anything else is one grapheme: a mark, an emoji, or a character of a spaceless script.
    return regex.compile(rf"{word}|(?=\S)\X", regex.V1)


@dataclass(frozen=True)
class Tokenizer:
    """Splits at spaces, punctuation and changes between letters and digits, except where the training data did not."""

    # Marks that stay inside a word, as in "7:30", and whether "mp3" is one word.
    joiners: str = ""
    alphanumeric: bool = False
    # Training words that those rules would split, such as "st.", with 0 for each digit.
    compounds: Sequence[str] = ()
    # Where annotated spans usually end inside a word: by the word, and by its ending.
    cuts: Mapping[str, Sequence[int]] = field(default_factory=dict)
    endings: Sequence[str] = ()
    # The punctuation that the model has learned; None is all. It does not see the rest of it in raw text.
    marks: Sequence[str] | None = None
    # Whether "letters" and "digits" are a token each.
    spelled: Sequence[str] = ()

    @classmethod
    def fit(cls, examples: Sequence[Example]) -> Tokenizer:
        split = [example for example in examples if example.pre_split]
        words = Counter(itertools.chain.from_iterable(example.tokens for example in split))
        joints = _joints_kept(words)
        joiners = "".join(sorted(joints | ({"’"} if "'" in joints else set())))
        spelled = _runs_spelled(words)
        rules = _pattern(joiners, "" in joints, *spelled)
        compounds = sorted({normal_form(word, True) for word in words if len(rules.findall(word)) > 1})
        cuts, endings = _cuts_made([example for example in examples if not example.pre_split], rules)
        return cls(joiners, "" in joints, compounds, cuts, endings, _marks_learned(examples), spelled)

    def tokens(self, text: str) -> list[str]:
        return list(itertools.chain.from_iterable(map(self._remembered_tokens.__getitem__, text.split())))

    def split(self, text: str) -> Offsets:
        return offsets_of(text, self.tokens(text))

    def example(self, text: str, spans: Sequence[Span], intent: str | None = None, origin: str = "") -> Example:
        """Text with character spans that do not overlap. Tokens are cut where a span starts or ends inside one."""
        offsets = _cut(self.split(text), [edge for start, end, _ in spans for edge in (start, end)])
        starts = [start for start, _ in offsets]
        words = [
            (bisect.bisect_left(starts, start), bisect.bisect_left(starts, end), slot) for start, end, slot in spans
        ]
        tags = tags_of((span for span in words if span[0] < span[1]), len(offsets))
        return Example(text, [text[start:end] for start, end in offsets], tags, intent, False, origin)

    def for_training(self, examples: Iterable[Example]) -> list[Example]:
        """The examples that have words, with raw text split as it will be at prediction."""
        split = (e if e.pre_split else self.example(e.text, e.character_spans(), e.intent) for e in examples)
        return [example for example in split if example.tokens]

    def visible(self, tokens: Sequence[str]) -> Sequence[int]:
        """The positions of the tokens that the model should see."""
        if self.marks is None or "".join(tokens).isalnum():
            return range(len(tokens))
        return [position for position, token in enumerate(tokens) if token.isalnum() or self._is_visible(token)]

    def as_seen(self, example: Example) -> Example | None:
        """Without the tokens that the model would not see in raw text. None if that leaves no word."""
        visible = self.visible(example.tokens)
        spans = (
            (bisect.bisect_left(visible, start), bisect.bisect_left(visible, end), slot)
            for start, end, slot in spans_of(example.tags)
        )
        tags = tags_of((span for span in spans if span[0] < span[1]), len(visible))
        words = [example.tokens[at] for at in visible]
        return Example(" ".join(words), words, tags, example.intent) if words else None

    def _is_visible(self, token: str) -> bool:
        return bool(_WORDLIKE.search(token)) or _mark_kind(token) in self._marks

    @cached_property
    def _remembered_tokens(self) -> Memo[list[str]]:
        return Memo(self._tokens_between_spaces)

    def _tokens_between_spaces(self, text: str) -> list[str]:
        if text.isascii() and text.isalpha() and not (self.cuts or self.spelled):
            return [text]
        offsets = [match.span() for match in _pattern(self.joiners, self.alphanumeric, *self.spelled).finditer(text)]
        if self.compounds and len(offsets) > 1:
            offsets = self._join_compounds(text, offsets)
        if self.cuts:
            offsets = _cut(offsets, [start + cut for start, end in offsets for cut in self._cuts_in(text[start:end])])
        return [text[start:end] for start, end in offsets]

    @cached_property
    def _marks(self) -> frozenset[str]:
        return frozenset(self.marks or ())

    @cached_property
    def _compounds(self) -> frozenset[str]:
        return frozenset(self.compounds)

    def _cuts_in(self, word: str) -> Sequence[int]:
        key = word.lower()
        if key in self.cuts:
            return [cut for cut in self.cuts[key] if cut < len(word)]
        return [len(word) - len(ending) for ending in self.endings if key[1:].endswith(ending)][:1]

    def _join_compounds(self, text: str, offsets: Offsets) -> Offsets:
        """Joins the longest run of touching tokens that is a training word."""
        joined, first = [], 0
        while first < len(offsets):
            last, limit = first, min(len(offsets) - 1, first + _LONGEST_COMPOUND)
            while last < limit and offsets[last][1] == offsets[last + 1][0]:
                last += 1
            while last > first and normal_form(text[offsets[first][0] : offsets[last][1]], True) not in self._compounds:
                last -= 1
            joined.append((offsets[first][0], offsets[last][1]))
            first = last + 1
        return joined


def _cut(offsets: Offsets, places: Iterable[int]) -> Offsets:
    ordered = sorted(set(places))
    pieces: Offsets = []
    for start, end in offsets:
        inside = ordered[bisect.bisect_right(ordered, start) : bisect.bisect_left(ordered, end)]
        pieces += itertools.pairwise([start, *inside, end])
    return pieces


def _joints_kept(words: Counter[str]) -> set[str]:
    """The joints that stand inside words more often than between them."""
    votes: Counter[str] = Counter()
    for word, count in words.items():
        for joint in _JOINT.findall(word):
            votes[joint] += count
    for word, count in words.items():
        if word and word[0] in votes:
            votes[word[0]] -= count
    return {joint for joint, vote in votes.items() if vote > 0}


def _cuts_made(examples: Sequence[Example], rules: regex.Pattern[str]) -> tuple[dict[str, Sequence[int]], list[str]]:
    """The usual cuts of each word, and the endings that are usually cut off."""
    ways: dict[str, Counter[tuple[int, ...]]] = defaultdict(Counter)
    for example in examples:
        starts = [start for start, _ in offsets_of(example.text, example.tokens)]
        for match in rules.finditer(example.text):
            inside = starts[bisect.bisect_right(starts, match.start()) : bisect.bisect_left(starts, match.end())]
            ways[match[0].lower()][tuple(start - match.start() for start in inside)] += 1
    usual = {word: counts.most_common(1)[0][0] for word, counts in ways.items()}
    cut_off = Counter(word[cuts[-1] :] for word, cuts in usual.items() if cuts)
    ending_with = Counter(word[start:] for word in usual for start in range(max(1, len(word) - 8), len(word)))
    endings = [end for end, count in cut_off.items() if count >= max(_MIN_ENDING_COUNT, ending_with[end] / 2)]
    endings.sort(key=lambda ending: (-len(ending), ending))
    return {word: cuts for word, cuts in usual.items() if cuts or word.endswith(tuple(endings))}, endings


def _mark_kind(token: str) -> str:
    """Punctuation is learned mark by mark; emoji and other symbols by their Unicode category."""
    category = unicodedata.category(token[0]) if token else ""
    return category if category.startswith("S") else normal_form(token)


def _marks_learned(examples: Sequence[Example]) -> list[str]:
    """Neither a few stray full stops nor those of "p. m." teach a model that most typed sentences end in one."""
    tokens = Counter(itertools.chain.from_iterable(example.tokens for example in examples))
    marks = {token for token in tokens if not _WORDLIKE.search(token)}
    of_sentences = set(filter(_SENTENCE_MARK.fullmatch, marks))
    outside = Counter(
        token
        for example in examples
        if not of_sentences.isdisjoint(example.tokens)
        for token, tag in zip(example.tokens, example.tags, strict=True)
        if tag == OUTSIDE and token in of_sentences
    )
    punctuated = outside.total() >= len(examples) / 100
    learned = {mark for mark in outside if punctuated and outside[mark] >= tokens[mark] / 2}
    return sorted(set(map(_mark_kind, marks - of_sentences | learned)))


def _runs_spelled(words: Counter[str]) -> list[str]:
    """Where nearly all words are characters, as in much Chinese data, those of Latin words and numbers may be too."""

    def are_characters(chosen: Sequence[str]) -> bool:
        return sum(words[word] for word in chosen if len(word) == 1) > 0.9 * sum(words[word] for word in chosen)

    if not are_characters(list(words)):
        return []
    return [
        name for name, run in _RUNS.items() if are_characters(list(filter(regex.compile(run, regex.V1).match, words)))
    ]
