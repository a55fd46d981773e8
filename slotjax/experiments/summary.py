"""Results to the figures of the tables: means, differences and verdicts."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import Any

from slotjax.experiments.definition import Claim, Row, Table, signed_splits
from slotjax.experiments.results import Results, bootstrap_key
from slotjax.experiments.significance import check_same_data, t_test

LEVEL = 0.05
_PUBLISHED = ("published", "published_deviation", "published_best")

Summary = dict[str, Any]


def summarize(results: Results) -> Summary:
    """What the JSON output holds. A figure that cannot be had is None."""
    experiment = results.experiment
    datasets = [
        {"dataset": line["name"], "statistic": name, "value": value}
        | {"published": experiment.datasets[line["name"]].get(name)}
        for line in results.datasets
        for name, value in line["statistics"].items()
    ]
    tables = [_table(results, table) for table in experiment.tables]
    about = {"name": experiment.name, "title": experiment.title, "note": experiment.note}
    return about | {"overrides": results.overrides, "tables": tables, "datasets": datasets}


def _table(results: Results, table: Table) -> Summary:
    shown = [m for m in table.measures if any(m in row.published or _values(results, row, m) for row in table.rows)]
    scores = []
    for row in table.rows:
        baseline = table.row(table.baseline) if table.baseline and row.name != table.baseline else None
        scores += [_scores(results, row, m) | _comparison(results, row, baseline, m) for m in shown or table.measures]
    claims = [_claim(results, table, claim) for claim in table.claims]
    return {"title": table.title, "baseline": table.baseline, "scores": scores, "claims": claims}


def _values(results: Results, row: Row, measure: str) -> list[float]:
    score = measure.partition(".")[2]
    signs = {f"{split}.{score}": sign for split, sign in signed_splits(measure).items()}
    runs = [run["scores"] for run in results.runs_of(row)]
    return [sum(sign * run[key] for key, sign in signs.items()) for run in runs if signs.keys() <= run.keys()]


def _direction(measure: str) -> int:
    return -1 if measure.startswith("drop.") else 1


def _scores(results: Results, row: Row, measure: str) -> Summary:
    values, published = _values(results, row, measure), row.published.get(measure)
    figures = published if isinstance(published, Sequence) else [published]
    return {
        "row": row.name,
        "measure": measure,
        "count": len(values),
        "seeds": len(row.seeds),
        "mean": _rounded(statistics.mean(values)) if values else None,
        "deviation": _rounded(statistics.stdev(values)) if len(values) > 1 else None,
        "best": _rounded(max(values, key=lambda value: _direction(measure) * value)) if values else None,
    } | (dict.fromkeys(_PUBLISHED) | dict(zip(_PUBLISHED, figures, strict=False)))


def _comparison(results: Results, row: Row, other: Row | None, measure: str) -> Summary:
    if not (other and (ours := _values(results, row, measure)) and (theirs := _values(results, other, measure))):
        return dict.fromkeys(("difference", "p_t_test", "p_bootstrap"))
    runs = results.runs_of(row) + results.runs_of(other)
    check_same_data(row.name, other.name, (run["data"].get("test") for run in runs))
    key, p_t_test = bootstrap_key(row, other, measure), t_test(ours, theirs)
    return {
        "difference": _rounded(statistics.mean(ours) - statistics.mean(theirs)),
        "p_t_test": p_t_test and float(f"{p_t_test:.4g}"),
        "p_bootstrap": next((line["p"] for line in results.bootstraps if line["of"] == key), None),
    }


def _claim(results: Results, table: Table, claim: Claim) -> Summary:
    rows = table.row(claim.row), table.row(claim.other)
    comparison = _comparison(results, *rows, claim.measure)
    sides = [_scores(results, row, claim.measure) for row in rows]
    facts = {"means": [side["mean"] for side in sides], "counts": [side["count"] for side in sides]}
    return dataclasses.asdict(claim) | facts | comparison | {"verdict": _verdict(claim, **comparison)}


def _verdict(claim: Claim, difference: float | None, p_t_test: float | None, p_bootstrap: float | None) -> str:
    if difference is None:
        return "Not run"
    gain = _direction(claim.measure) * difference
    significant = all(p is not None and p < LEVEL for p in (p_t_test, p_bootstrap))
    if claim.no_worse:
        return "Held" if gain >= 0 else "Did not hold" if significant else "Inconclusive"
    return "Did not hold" if gain <= 0 else "Held" if significant else "Inconclusive"


def _rounded(value: float) -> float:
    return round(value, 4)
