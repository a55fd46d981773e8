"""The paired bootstrap of each comparison that an experiment's finished runs allow."""

from collections.abc import Mapping, Sequence
from typing import Any

from slotjax.experiments.definition import Experiment, Row, signed_splits
from slotjax.experiments.finished import RunKey
from slotjax.experiments.results import RunLine, bootstrap_key, span_counts
from slotjax.experiments.significance import paired_bootstrap


def bootstraps(experiment: Experiment, finished: Mapping[RunKey, RunLine]) -> list[dict[str, Any]]:
    def runs_of(row: Row) -> list[RunLine]:
        return [finished[row.folder, seed] for seed in row.seeds if (row.folder, seed) in finished]

    lines: list[dict[str, Any]] = []
    for row, other, measure in (each for table in experiment.tables for each in table.comparisons()):
        ours, theirs, key = runs_of(row), runs_of(other), bootstrap_key(row, other, measure)
        if ours and theirs and all(line["of"] != key for line in lines) and (p := _bootstrap(ours, theirs, measure)):
            lines.append({"of": key, "p": p})
    return lines


def _bootstrap(ours: Sequence[RunLine], theirs: Sequence[RunLine], measure: str) -> float | None:
    """None unless all the runs were scored on the same sentences, as those with drawn validation splits were not."""
    splits = []
    for split, sign in signed_splits(measure).items():
        key, runs = f"{split}.{measure.partition('.')[2]}", [*ours, *theirs]
        if not all(key in run["scores"] and len(span_counts(run)[key]) > 1 for run in runs):
            return None
        if len({run["data"][split] for run in runs}) > 1:
            return None
        splits.append((sign, [span_counts(run)[key] for run in ours], [span_counts(run)[key] for run in theirs]))
    return paired_bootstrap(splits)
