"""The paired bootstrap of each comparison that an experiment's finished runs allow."""

from collections.abc import Sequence
from typing import Any

from slotjax.experiments.definition import signed_splits
from slotjax.experiments.results import Results, RunLine, bootstrap_key, span_counts
from slotjax.experiments.significance import paired_bootstrap


def bootstraps(results: Results) -> list[dict[str, Any]]:
    lines: list[dict[str, Any]] = []
    for row, other, measure in (each for table in results.experiment.tables for each in table.comparisons()):
        ours, theirs, key = results.runs_of(row), results.runs_of(other), bootstrap_key(row, other, measure)
        if ours and theirs and all(line["of"] != key for line in lines) and (p := _bootstrap(ours, theirs, measure)):
            lines.append({"of": key, "p": p})
    return lines


def _bootstrap(ours: Sequence[RunLine], theirs: Sequence[RunLine], measure: str) -> float | None:
    """None unless all the runs were scored on the same sentences, as those with drawn validation splits were not."""
    splits = []
    for split, sign in signed_splits(measure).items():
        key, runs = f"{split}.{measure.partition('.')[2]}", [*ours, *theirs]
        if not all(key in run["scores"] for run in runs) or len({run["data"][split] for run in runs}) > 1:
            return None
        counts = [span_counts(run)[key] for run in runs]
        if any(len(each) <= 1 for each in counts):
            return None
        splits.append((sign, counts[: len(ours)], counts[len(ours) :]))
    return paired_bootstrap(splits)
