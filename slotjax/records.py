"""A labelled sentence, a corpus of them, and the JSON record that every command writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from slotjax.errors import SlotjaxError
from slotjax.tags import OUTSIDE, PREFIXES, Span, spans_of, tags_of

Offsets = list[tuple[int, int]]

# Words in one sentence. Time and memory are linear below this, except under attention.
MAX_WORDS = 20_000
_TAG = re.compile(f"[{PREFIXES}]-.")


class Slot(TypedDict):
    slot: str
    value: str
    start: int
    end: int
    confidence: NotRequired[float]
    # In a run's gold files: whether the training sentences had this value in this slot.
    seen: NotRequired[bool]


class Record(TypedDict):
    """Offsets count code points, so `text[start:end] == value`."""

    text: str
    tokens: list[str]
    tags: list[str]
    intent: str | None
    slots: list[Slot]
    intent_confidence: NotRequired[float]
    delexicalized: NotRequired[list[str]]
    attention: NotRequired[list[list[float]]]


@dataclass(frozen=True, slots=True)
class Example:
    """A sentence with a BIO tag for each token. The tokens stand in `text`, in order."""

    text: str
    tokens: Sequence[str]
    tags: Sequence[str]
    intent: str | None = None
    # False where the tokens were cut to fit character spans: they give the answer away, so models get `text`.
    pre_split: bool = True
    # "file:line", and whether the file's tag sequence was illegal in its scheme.
    origin: str = field(default="", compare=False)
    repaired: bool = field(default=False, compare=False)
    # The split that the file puts it in, if it names one.
    split: str | None = field(default=None, compare=False)

    @classmethod
    def from_words(cls, tokens: Sequence[str], tags: Sequence[str], intent: str | None = None) -> Example:
        """The tags may be BIO, IO, BIOES, BILOU or BMES, each with its prefix, and become BIO."""
        text = " ".join(tokens)
        if len(tokens) != len(tags):
            raise SlotjaxError(f"{text!r:.60} has {len(tags)} tags for {len(tokens)} words. Give each word one tag.")
        for tag in tags:
            if tag != OUTSIDE and not (isinstance(tag, str) and _TAG.match(tag)):
                raise SlotjaxError(f"{text!r:.60}: {tag!r:.40} is not a tag. Write O, or a tag such as B-city.")
        return cls(text, tokens, tags_of(spans_of(tags), len(tags)), intent)

    def folded_text(self) -> str:
        """The same for copies of a sentence that differ only in case and spacing."""
        return " ".join(self.text.lower().split())

    def character_spans(self) -> list[Span]:
        offsets = offsets_of(self.text, self.tokens)
        return [(offsets[start][0], offsets[end - 1][1], slot) for start, end, slot in spans_of(self.tags)]

    def record(self) -> Record:
        slots = [
            Slot(slot=slot, value=self.text[start:end], start=start, end=end)
            for start, end, slot in self.character_spans()
        ]
        return Record(text=self.text, tokens=list(self.tokens), tags=list(self.tags), intent=self.intent, slots=slots)


@dataclass(frozen=True)
class Corpus:
    """The splits of a dataset. `open_slots` is None where the dataset does not name its open-vocabulary slots."""

    train: Sequence[Example]
    valid: Sequence[Example] = ()
    test: Sequence[Example] = ()
    open_slots: Sequence[str] | None = None

    def splits(self) -> dict[str, Sequence[Example]]:
        """The splits that have sentences."""
        named = {"train": self.train, "valid": self.valid, "test": self.test}
        return {name: examples for name, examples in named.items() if examples}


def slots_by_span(record: Record) -> dict[Span, Slot]:
    """Keyed by characters, so that two records of one text need not share their tokens."""
    return {(slot["start"], slot["end"], slot["slot"]): slot for slot in record["slots"]}


def offsets_of(text: str, tokens: Sequence[str]) -> Offsets:
    """Where each token stands in the text. Raises ValueError if one is missing."""
    # A token may be empty or a space, which a search would find in the gap before it.
    joined = text == " ".join(tokens)
    offsets, end = [], -joined
    for token in tokens:
        start = end + 1 if joined else text.index(token, end)
        offsets.append((start, end := start + len(token)))
    return offsets
