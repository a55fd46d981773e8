"""Plain-text tables for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from slotjax.metrics import Scores

_HEADLINES = {
    "f1": "F1",
    "f1_ov": "F1-ov",
    "f1_normal": "F1-normal",
    "f1_seen": "F1-seen",
    "f1_unseen": "F1-unseen",
    "intent_accuracy": "intent",
    "sentence_accuracy": "sentence",
}


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """The first column to the left, the others to the right."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]).rstrip()
        for row in cells
    )


def score_tables(splits: Mapping[str, Scores]) -> str:
    """Each slot of the last split, then the headline scores of all."""
    name, last = list(splits.items())[-1]
    slots = [
        [slot, "open" * scores["open"], scores["precision"], scores["recall"], scores["f1"], scores["gold"]]
        for slot, scores in last["slots"].items()
    ]
    return f"{table([f'slot ({name})', '', 'precision', 'recall', 'F1', 'spans'], slots)}\n\n{headline_table(splits)}"


def headline_table(rows: Mapping[str, Scores]) -> str:
    shown = [key for key in _HEADLINES if any(key in scores for scores in rows.values())]
    return table(
        ["", *(_HEADLINES[key] for key in shown)], [[name, *map(row.get, shown)] for name, row in rows.items()]
    )


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
