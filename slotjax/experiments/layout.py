"""A summary as headings, paragraphs and grids of plain text, for any markup."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from slotjax.experiments.definition import MEASURES
from slotjax.experiments.summary import LEVEL, Summary

_LEGEND = (
    "A score is the mean ± the sample deviation over seeds, with the best in brackets. The p-values are two-sided: "
    f"Welch's t-test over seeds, and a paired bootstrap over sentences. Significant means both are below {LEVEL}."
)


class Heading(NamedTuple):
    text: str
    level: int


class Grid(NamedTuple):
    """The first row is the header. The first `labels` columns hold words, and the others figures."""

    rows: list[list[str]]
    labels: int = 1


Block = Heading | Grid | str


def blocks(summary: Summary) -> Iterator[Block]:
    yield Heading(summary["title"], 1)
    if summary["note"]:
        yield summary["note"]
    if overrides := summary["overrides"]:
        changes = ", ".join(f"{key}={value}" for key, value in overrides.items())
        yield f"Changed, where a row has no value of its own: {changes}."
    if summary["datasets"]:
        rows = [
            [line["dataset"], line["statistic"], _statistic(line["value"]), _statistic(line["published"])]
            for line in summary["datasets"]
        ]
        yield Grid([["Dataset", "Statistic", "Ours", "Published"], *rows], labels=2)
    if summary["tables"]:
        yield _LEGEND
    for table in summary["tables"]:
        yield Heading(table["title"], 2)
        yield _scores(table["scores"])
        yield from _differences(table)
        yield from map(_verdict, table["claims"])


def _scores(scores: list[Summary]) -> Grid:
    published = {line["measure"] for line in scores if line["published"] is not None}
    header = ["Row", "Runs"]
    for measure in dict.fromkeys(line["measure"] for line in scores):
        header += [MEASURES[measure], *["Published"] * (measure in published)]
    rows = []
    for name, group in itertools.groupby(scores, lambda line: line["row"]):
        lines = list(group)
        count, seeds = max(line["count"] for line in lines), lines[0]["seeds"]
        rows.append([name, str(count) if count == seeds else f"{count} of {seeds}"])
        for line in lines:
            rows[-1].append(_spread(line["mean"], line["deviation"], line["best"]))
            if line["measure"] in published:
                rows[-1].append(_spread(line["published"], line["published_deviation"], line["published_best"]))
    return Grid([header, *rows])


def _differences(table: Summary) -> Iterator[Grid]:
    compared = [line for line in table["scores"] if line["difference"] is not None]
    # Validation scores chose the models, so they are shown only for want of test scores.
    compared = [line for line in compared if not line["measure"].startswith("valid.")] or compared
    rows = [[line["row"], MEASURES[line["measure"]], *_tested(line)] for line in compared]
    if rows:
        yield Grid([[f"Against {table['baseline']}", "Score", "Difference", "p, t-test", "p, bootstrap"], *rows], 2)


def _verdict(claim: Summary) -> str:
    opening = f"{claim['verdict']}: {claim['text']}."
    if claim["difference"] is None:
        return opening
    ours, theirs = (f"{mean:.2f} (n = {count})" for mean, count in zip(claim["means"], claim["counts"], strict=True))
    tests = "difference {}, t-test p {}, bootstrap p {}".format(*_tested(claim, missing="unknown"))
    return f"{opening} {MEASURES[claim['measure']]}: {ours} against {theirs}; {tests}."


def _tested(line: Summary, missing: str = "-") -> list[str]:
    p_values = (line["p_t_test"], line["p_bootstrap"])
    texts = [missing if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}" for p in p_values]
    return [_number(line["difference"], "+.2f"), *texts]


def _spread(mean: float | None, deviation: float | None, best: float | None) -> str:
    return _number(mean) if deviation is None else f"{_number(mean)} ± {_number(deviation)} ({_number(best)})"


def _statistic(value: float | None) -> str:
    return _number(value, "," if isinstance(value, int) else ".2f")


def _number(value: float | None, spec: str = ".2f") -> str:
    return "-" if value is None else format(value, spec)
