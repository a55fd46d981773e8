"""The counts behind one run's part of the page. Scores come from metrics.json and are never recomputed."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from slotjax.report import outcomes
from slotjax.report.outcomes import RIGHT, TYPE, Mark, Verdict

CONFIDENCE_BINS = 10


class CurvePoint(NamedTuple):
    loss: float
    f1: float
    f1_ov: float | None


class SlotRow(NamedTuple):
    name: str
    is_open: bool
    gold: int
    right: int
    precision: float
    recall: float
    f1: float

    @property
    def error_rate(self) -> float | None:
        """The share of gold spans that were not found exactly."""
        return 100 - self.recall if self.gold else None


class Bin(NamedTuple):
    confidence: float
    precision: float
    spans: int


@dataclass(frozen=True)
class Analysis:
    """One run on one split."""

    name: str
    config: dict[str, Any]
    scores: dict[str, Any]
    slots: dict[str, SlotRow]
    epochs: list[CurvePoint]
    best_epoch: int
    checksum: str
    texts: list[str]
    sentences: list[Verdict]
    # The first run on the same sentences, unless this is it.
    baseline: Analysis | None

    @cached_property
    def counted(self) -> list[Mark]:
        return [mark for sentence in self.sentences for mark in sentence.counted()]

    @cached_property
    def outcomes(self) -> Counter[str]:
        return Counter(mark.outcome for mark in self.counted)

    @cached_property
    def slot_outcomes(self) -> Counter[tuple[str, str]]:
        return Counter((mark.slot, mark.outcome) for mark in self.counted)

    def slots_by_error_rate(self) -> list[SlotRow]:
        return sorted(self.slots.values(), key=lambda slot: (-(slot.error_rate or 0), -slot.gold, slot.name))

    def seen_outcomes(self) -> dict[tuple[bool, bool], Counter[str]]:
        """Outcomes of gold spans, by whether the slot is open-vocabulary and whether the value was seen."""
        groups: dict[tuple[bool, bool], Counter[str]] = defaultdict(Counter)
        for mark in self.counted:
            if mark.seen is not None:
                groups[self.slots[mark.slot].is_open, mark.seen][mark.outcome] += 1
        return dict(sorted(groups.items(), reverse=True))

    def confusions(self) -> list[tuple[tuple[str, str | None], int]]:
        """Pairs of a gold slot and the slot predicted in its place, the commonest first."""
        return Counter((mark.slot, mark.confused_with) for mark in self.counted if mark.outcome == TYPE).most_common()

    def calibration(self) -> list[Bin]:
        bins = defaultdict(list)
        for mark in (mark for sentence in self.sentences for mark in sentence.predicted):
            if mark.confidence is not None:
                place = min(int(mark.confidence * CONFIDENCE_BINS), CONFIDENCE_BINS - 1)
                bins[place].append((mark.confidence, mark.outcome == RIGHT))
        return [
            Bin(sum(sure for sure, _ in spans) / len(spans), sum(right for _, right in spans) / len(spans), len(spans))
            for _, spans in sorted(bins.items())
        ]

    @cached_property
    def changes(self) -> list[list[tuple[str, Mark]]]:
        """For each sentence, what differs from the baseline."""
        return [outcomes.changes(before, after) for before, after in self._pairs()]

    @cached_property
    def change_totals(self) -> Counter[str]:
        return Counter(change for sentence in self.changes for change, _ in sentence)

    @cached_property
    def slot_changes(self) -> Counter[tuple[str, str]]:
        return Counter((mark.slot, change) for sentence in self.changes for change, mark in sentence)

    def sentences_fixed_and_broken(self) -> tuple[int, int]:
        rights = Counter((before.is_right(), after.is_right()) for before, after in self._pairs())
        return rights[False, True], rights[True, False]

    def _pairs(self) -> list[tuple[Verdict, Verdict]]:
        return list(zip(self.baseline.sentences, self.sentences, strict=True)) if self.baseline else []
