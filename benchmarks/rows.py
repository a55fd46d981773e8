"""Results, and their Markdown tables."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

SECONDS, MILLISECONDS, RATE, SHARE = "s", "ms", "sentences/s", "%"


class Figure(NamedTuple):
    value: float
    gigabytes: float
    note: str = ""

    def cell(self, unit: str) -> str:
        return f"{number(self.value)} {unit}" + f" ({self.note})" * bool(self.note)


class Comparison(NamedTuple):
    work: str
    unit: str
    ours: Figure
    peer: str
    theirs: Figure
    # How many times as fast slotjax should be.
    target: float | None

    def cells(self) -> list[str]:
        ratio = (self.ours.value / self.theirs.value) ** (1 if self.unit == RATE else -1)
        target = f"{self.target:g}: {_verdict(ratio >= self.target)}" if self.target else ""
        figures = [self.ours.cell(self.unit), self.peer, self.theirs.cell(self.unit)]
        return [
            self.work,
            *figures,
            f"{ratio:.2f}",
            target,
            f"{self.ours.gigabytes:.2f}",
            f"{self.theirs.gigabytes:.2f}",
        ]


class Limit(NamedTuple):
    """A figure that has no peer."""

    work: str
    unit: str
    ours: Figure
    most: float

    def cells(self) -> list[str]:
        target = f"at most {self.most:g} {self.unit}: {_verdict(self.ours.value <= self.most)}"
        return [self.work, self.ours.cell(self.unit), "", "", "", target, f"{self.ours.gigabytes:.2f}", ""]


Row = Comparison | Limit
HEADER = ("Work", "slotjax", "Peer", "Its figure", "Times as fast", "Target", "slotjax GB", "Peer GB")


def in_turns(sides: dict[str, Callable[[], Figure]], rounds: int) -> dict[str, Figure]:
    """Each side's median. The sides take turns, so that a slow spell of the machine falls on all."""
    turns = [{name: run() for name, run in sides.items()} for _ in range(rounds)]
    return {name: sorted(turn[name] for turn in turns)[rounds // 2] for name in sides}


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"
