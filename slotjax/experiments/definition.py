"""What an experiment is made of. It imports nothing heavy, since --help lists the shipped ones."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from slotjax.errors import SlotjaxError, check_among

_SPLITS = {"valid": "valid", "test": "test", "drop": "valid minus test"}
_SCORES = {"f1": "F1", "f1_ov": "F1-ov", "f1_normal": "F1-normal"}
# What a table can show, as SPLIT.SCORE, with its heading.
MEASURES = {f"{split}.{score}": f"{_SCORES[score]}, {_SPLITS[split]}" for split in _SPLITS for score in _SCORES}
_LONGEST_FOLDER = 200


def signed_splits(measure: str) -> dict[str, int]:
    """A measure is a sum over splits, with these signs."""
    split = measure.partition(".")[0]
    return {"valid": 1, "test": -1} if split == "drop" else {split: 1}


@dataclass(frozen=True)
class Row:
    """`published` gives a measure's figure, or its mean, deviation and best."""

    name: str
    config: str
    seeds: Sequence[int] = (0, 1, 2)
    published: Mapping[str, float | Sequence[float]] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.seeds, Sequence) and self.seeds and all(isinstance(s, int) for s in self.seeds)):
            raise SlotjaxError(f"The seeds of {self.name} are {self.seeds!r}. Give whole numbers, as in range(5).")
        object.__setattr__(self, "seeds", sorted(set(self.seeds)))
        object.__setattr__(self, "overrides", {key: setting_text(value) for key, value in self.overrides.items()})
        check_among(MEASURES, self.published, "measure")
        for figures in self.published.values():
            if not all(isinstance(f, int | float) for f in (figures if isinstance(figures, Sequence) else [figures])):
                raise SlotjaxError(f"{self.name} has the published figure {figures!r}. Give a number.")

    @property
    def folder(self) -> str:
        """It ignores the row's name, so that experiments share their common runs."""
        changes = (f"{key}={value}" for key, value in sorted(self.overrides.items()))
        return re.sub(r"[^\w.=+-]", "_", "+".join([folder_of_config(self.config), *changes]))[:_LONGEST_FOLDER]


@dataclass(frozen=True)
class Claim:
    """That `row` is better than `other`, or with `no_worse` only that it is not worse. A smaller drop is better."""

    text: str
    row: str
    other: str
    measure: str = "test.f1"
    no_worse: bool = False


@dataclass(frozen=True)
class Table:
    """Each row is compared with the one that `baseline` names, if any."""

    title: str
    rows: Sequence[Row]
    baseline: str | None = None
    measures: Sequence[str] = ("valid.f1", "valid.f1_ov", "test.f1", "test.f1_ov")
    claims: Sequence[Claim] = ()

    def __post_init__(self) -> None:
        names = Counter(row.name for row in self.rows)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise SlotjaxError(f"Two rows are called {repeated[0]}. Leave one out, or rename it.")
        named = [name for claim in self.claims for name in (claim.row, claim.other)]
        check_among(names, named if self.baseline is None else [self.baseline, *named], "row")
        check_among(MEASURES, [*self.measures, *(claim.measure for claim in self.claims)], "measure")

    def row(self, name: str) -> Row:
        return next(row for row in self.rows if row.name == name)

    def comparisons(self) -> list[tuple[Row, Row, str]]:
        """Each row, what it is tested against, and on which measure."""
        others = [row.name for row in self.rows if row.name != self.baseline]
        named = [(name, self.baseline, m) for name in others for m in self.measures] if self.baseline else []
        named += [(claim.row, claim.other, claim.measure) for claim in self.claims]
        return [(self.row(name), self.row(other), measure) for name, other, measure in named]


@dataclass(frozen=True)
class Experiment:
    """`name` is the stem of the output files. `datasets` asks for their statistics, and gives the published ones."""

    name: str
    title: str
    tables: Sequence[Table] = ()
    note: str = ""
    datasets: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise SlotjaxError(f"The name {self.name!r} is for files. Use only letters, digits, _, - and dots.")
        first: dict[str, Row] = {}
        for row in self.rows():
            other = first.setdefault(row.folder, row)
            if (row.config, row.overrides) != (other.config, other.overrides):
                raise SlotjaxError(f"{other.name} and {row.name} would share the folder {row.folder}. Rename a file.")

    def rows(self) -> list[Row]:
        return [row for table in self.tables for row in table.rows]

    def with_each_row(self, **changes: Any) -> Experiment:
        tables = [replace(table, rows=[replace(row, **changes) for row in table.rows]) for table in self.tables]
        return replace(self, tables=tables)


def grid(
    configs: Sequence[str], vary: Mapping[str, Sequence[Any]] | None = None, baseline: int | str | None = 1
) -> Experiment:
    """A row for each config and each combination of values. `baseline` is a row's name, or its number from 1."""
    rows, vary = [], vary or {}
    for config, *values in itertools.product(configs, *vary.values()):
        overrides = dict(zip(vary, map(setting_text, values), strict=True))
        name = " ".join([config, *(f"{key}={value}" for key, value in overrides.items())])
        rows.append(Row(name, config, overrides=overrides))
    if isinstance(baseline, int):
        if not 1 <= baseline <= len(rows):
            raise SlotjaxError(f"There is no row {baseline} to be the baseline. The rows are 1 to {len(rows)}.")
        baseline = rows[baseline - 1].name
    return Experiment("experiment", "Experiment", [Table("Scores", rows, baseline)])


def folder_of_config(name: str) -> str:
    """`configs/atis_delex.py:a` runs in `atis_delex-a`."""
    file, _, variant = name.partition(":")
    return "-".join(filter(None, (PurePath(file).name.removesuffix(".py"), variant)))


def setting_text(value: Any) -> str:
    """A setting's value as the command line takes it."""
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
