"""What became of each span in one sentence, and how that differs between two runs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from slotjax.records import Record, Slot, slots_by_span
from slotjax.tags import Span

RIGHT, BOUNDARY, TYPE, MISSED, SPURIOUS = "right", "boundary", "type", "missed", "spurious"
ERRORS = {
    BOUNDARY: "The right slot, with another start or end.",
    TYPE: "Another slot was predicted over the gold span.",
    MISSED: "Nothing was predicted over the gold span.",
    SPURIOUS: "A prediction that touches no gold span.",
}
FIXED, BROKEN, DROPPED, ADDED = "fixed", "broken", "dropped", "added"
CHANGES = {FIXED: "spans fixed", BROKEN: "spans broken", DROPPED: "spurious dropped", ADDED: "spurious added"}


class Mark(NamedTuple):
    """A gold or predicted span with its outcome. sentences.js reads the fields by position."""

    start: int
    end: int
    slot: str
    outcome: str
    # The other side's slot, for a type error.
    confused_with: str | None
    seen: bool | None
    confidence: float | None


class Verdict(NamedTuple):
    gold: list[Mark]
    predicted: list[Mark]

    def counted(self) -> list[Mark]:
        """Each mistake once: a wrong prediction over a gold span is counted with that span."""
        return self.gold + [mark for mark in self.predicted if mark.outcome == SPURIOUS]

    def is_right(self) -> bool:
        return all(mark.outcome == RIGHT for mark in self.gold + self.predicted)


def judge(gold: Record, predicted: Record) -> Verdict:
    """Compares spans by their characters, as the scores do, so the two sides need not share their tokens."""
    wanted, given = slots_by_span(gold), slots_by_span(predicted)
    return Verdict(_marks(wanted, given, MISSED), _marks(given, wanted, SPURIOUS))


def changes(before: Verdict, after: Verdict) -> list[tuple[str, Mark]]:
    """The gold spans that `after` fixes and breaks, and the spurious ones that it drops and adds."""
    found = [
        (FIXED if new.outcome == RIGHT else BROKEN, new)
        for old, new in zip(before.gold, after.gold, strict=True)
        if (old.outcome == RIGHT) != (new.outcome == RIGHT)
    ]
    for change, one, other in ((DROPPED, before, after), (ADDED, after, before)):
        shared = {mark[:3] for mark in other.predicted}
        found += [(change, mark) for mark in one.predicted if mark.outcome == SPURIOUS and mark[:3] not in shared]
    return found


def _marks(spans: dict[Span, Slot], others: dict[Span, Slot], if_alone: str) -> list[Mark]:
    marks = []
    for span, slot in spans.items():
        outcome, confused_with = (RIGHT, None) if span in others else _error(span, _overlapping(span, others), if_alone)
        marks.append(Mark(*span, outcome, confused_with, slot.get("seen"), slot.get("confidence")))
    return marks


def _overlapping(span: Span, others: Iterable[Span]) -> list[Span]:
    """The largest overlap first."""
    shared = {other: min(span[1], other[1]) - max(span[0], other[0]) for other in others}
    return sorted((other for other in shared if shared[other] > 0), key=lambda other: -shared[other])


def _error(span: Span, overlapping: Sequence[Span], if_alone: str) -> tuple[str, str | None]:
    if not overlapping:
        return if_alone, None
    if any(other[2] == span[2] for other in overlapping):
        return BOUNDARY, None
    return TYPE, overlapping[0][2]
