"""All that the tables need, and the small file that keeps it: JSON Lines, with the experiment on the first."""

import base64
import dataclasses
import json
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from etils import epath
from jaxtyping import Float, Int

from slotjax.errors import SlotjaxError
from slotjax.experiments.definition import Claim, Experiment, Row, Table
from slotjax.files import json_line, write_lines

_FORMAT_VERSION = 1
_KINDS = ("runs", "bootstraps", "datasets")
# Holds twice the most words of a sentence.
_COUNT = "<u2"

RunLine = dict[str, Any]


@dataclass(frozen=True)
class Results:
    experiment: Experiment
    # The settings that were changed for every row.
    overrides: dict[str, str]
    runs: list[RunLine]
    # The p-values, which take seconds to compute.
    bootstraps: list[dict[str, Any]]
    datasets: list[dict[str, Any]]

    def runs_of(self, row: Row) -> list[RunLine]:
        return [run for run in self.runs if run["row"] == row.folder and run["seed"] in row.seeds]


def packed(counts: Int[np.ndarray, "sentence kind=2 2"]) -> str:
    """An entry of a run's "spans". The kinds are normal and open-vocabulary slots."""
    return base64.b64encode(zlib.compress(counts.astype(_COUNT).tobytes(), 9)).decode()


def span_counts(run: RunLine) -> dict[str, Float[np.ndarray, "sentence 2"]]:
    """By measure, for each sentence: twice its right spans, and its found plus gold spans. F1 is their ratio."""
    counts: dict[str, np.ndarray] = {}
    for split, text in run["spans"].items():
        numbers = np.frombuffer(zlib.decompress(base64.b64decode(text)), _COUNT)
        normal, opened = numbers.reshape(-1, 2, 2).swapaxes(0, 1).astype(np.float32)
        counts |= {f"{split}.f1": normal + opened, f"{split}.f1_ov": opened, f"{split}.f1_normal": normal}
    return counts


def bootstrap_key(row: Row, other: Row, measure: str) -> list[Any]:
    return [row.folder, row.seeds, other.folder, other.seeds, measure]


def write_results(path: epath.Path, results: Results) -> None:
    head = {"format_version": _FORMAT_VERSION, "overrides": results.overrides}
    lines = [head | {"experiment": dataclasses.asdict(results.experiment)}]
    lines += [{"kind": kind, **line} for kind in _KINDS for line in getattr(results, kind)]
    write_lines(path, map(json_line, lines))


def read_results(path: epath.Path) -> Results:
    head, *lines = map(json.loads, path.read_bytes().splitlines())
    if head["format_version"] > _FORMAT_VERSION:
        raise SlotjaxError(f"{path} has the newer format version {head['format_version']}. Upgrade slotjax.")
    experiment = head["experiment"] | {"tables": [_table(fields) for fields in head["experiment"]["tables"]]}
    by_kind: dict[str, list[dict[str, Any]]] = {kind: [] for kind in _KINDS}
    for line in lines:
        by_kind[line.pop("kind")].append(line)
    return Results(Experiment(**experiment), head["overrides"], **by_kind)


def _table(fields: dict[str, Any]) -> Table:
    rows, claims = [Row(**row) for row in fields.pop("rows")], [Claim(**claim) for claim in fields.pop("claims")]
    return Table(rows=rows, claims=claims, **fields)
