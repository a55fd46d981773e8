"""What each row's runs must be made from. It starts no JAX device, which the runs would then not get."""

import dataclasses
import functools
import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from slotjax.config import load_config
from slotjax.config.build import fill_in
from slotjax.config.material import checksum_of
from slotjax.config.schema import SETTINGS
from slotjax.config.splits import split_for
from slotjax.config.teacher import validation_draw
from slotjax.corpora import load_corpus
from slotjax.data.formats.source import ReadOptions
from slotjax.errors import SlotjaxError
from slotjax.experiments.definition import Experiment, Row
from slotjax.experiments.significance import check_same_data
from slotjax.files import PathLike
from slotjax.records import Corpus
from slotjax.run_files import MATERIAL_CHECKSUM, FinishedRun
from slotjax.workdir import Checksums, checksums

_BASE = json.loads(json.dumps({key: setting.base for key, setting in SETTINGS.items()}))


@dataclass(frozen=True)
class Expected:
    """A run's settings by dotted key, less those that may differ, and its data."""

    settings: dict[str, Any]
    data: Checksums
    batch_is_auto: bool
    material: str

    def differences(self, run: FinishedRun, seed: int) -> list[str]:
        stored, asked = flatten_dict(run.config, sep="."), self.settings | {"seed": seed}
        if self.batch_is_auto:
            asked["train.batch_size"] = max(asked["train.batch_size"], run.metrics["devices"])
        if run.data != self.data:  # The settings that follow from the data would only confuse.
            splits = [split for split in self.data | run.data if run.data.get(split) != self.data.get(split)]
            return [f"other {' and '.join(splits)} data"]
        if stored.get(MATERIAL_CHECKSUM, "") != self.material:
            return ["other value lists or unlabelled text, or another teacher or extension"]
        # A setting that is newer than the run had its base value there.
        stored = _BASE | stored
        return [f"{key}={stored[key]}, not {asked[key]}" for key in asked if stored[key] != asked[key]]

    def fingerprint(self, seed: int) -> str:
        """Base values are left out, so that a new setting does not change it."""
        changed = {key: value for key, value in (self.settings | {"seed": seed}).items() if value != _BASE[key]}
        return hashlib.sha256(json.dumps([changed, self.data, self.material], sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class RowPlan:
    """One row. `expected` is keyed by the seed that draws a missing validation split."""

    seeds: list[int]
    train_flags: list[str]
    expected: dict[int, Expected]


# Seeds that train together share the validation split that this seed draws.
SHARED_DRAW = 0


class Planner:
    def __init__(
        self, overrides: Mapping[str, str], valid: PathLike | None, test: PathLike | None, options: ReadOptions
    ) -> None:
        self._overrides, self._encoding = overrides, options.encoding
        reading = {"valid": valid, "test": test} | dataclasses.asdict(options)
        self._flags = [f"--{name.replace('_', '-')}={value}" for name, value in reading.items() if value is not None]
        self._corpus = functools.cache(lambda name: load_corpus(name, valid, test, options))
        self._splits: dict[tuple[Any, ...], tuple[Corpus, Checksums]] = {}

    def plans(self, experiment: Experiment) -> dict[str, RowPlan]:
        """By folder. Raises for a row that cannot train, and for rows that cannot be compared."""
        rows, plans = experiment.rows(), {}
        for key in self._overrides:
            if rows and all(key in row.overrides for row in rows):
                raise SlotjaxError(f"Every row sets {key} itself, so your value would not be used. Leave it out.")
        level = logging.root.manager.disable
        logging.disable(max(level, logging.INFO))  # Each run says for itself what it drew and chose.
        try:
            for row in {row.folder: row for row in rows}.values():
                seeds = sorted({seed for same in rows if same.folder == row.folder for seed in same.seeds})
                try:
                    plans[row.folder] = self._plan(row, seeds)
                except SlotjaxError as error:
                    raise SlotjaxError(f"Row {row.name}: {error}") from error
        finally:
            logging.disable(level)
        for table in experiment.tables:
            for row, other, _ in table.comparisons():
                both = [plans[each.folder].expected[SHARED_DRAW].data for each in (row, other)]
                check_same_data(row.name, other.name, [data.get("test", data["valid"])["sha256"] for data in both])
        return plans

    def _plan(self, row: Row, seeds: Sequence[int]) -> RowPlan:
        overrides = {**self._overrides, **row.overrides}
        if "seed" in overrides:
            raise SlotjaxError("The experiment sets each run's seed. Use --seeds.")
        configs = {seed: load_config(row.config, overrides | {"seed": str(seed)}) for seed in {SHARED_DRAW, *seeds}}
        flags = [f"--config={row.config}", *(f"--config.{key}={value}" for key, value in overrides.items())]
        return RowPlan(list(seeds), flags + self._flags, {seed: self._expected(each) for seed, each in configs.items()})

    def _expected(self, config: ConfigDict) -> Expected:
        config.data.encoding = self._encoding or config.data.encoding
        corpus, data = self._split(config)
        train = config.train
        # Paths may differ, since the checksums of their contents are compared.
        ignored = {"data.name", "data.encoding", "data.value_lists", "data.unlabelled", "distill.teacher", "extension"}
        ignored |= {"train.steps_per_call"} if train.steps_per_call is None else set()
        batch_is_auto = train.batch_size is None
        fill_in(config, corpus)
        settings = flatten_dict(json.loads(json.dumps(config.to_dict())), sep=".")
        compared = {key: value for key, value in settings.items() if key not in ignored}
        return Expected(compared, data, batch_is_auto, checksum_of(config, corpus))

    def _split(self, config: ConfigDict) -> tuple[Corpus, Checksums]:
        if not (name := config.data.name):
            raise SlotjaxError("Its config names no data. Give yours with --data=PATH.")
        corpus = self._corpus(name)
        key = (name, config.data.sample, *(() if corpus.valid else validation_draw(config)))
        if key not in self._splits:
            corpus = split_for(config, corpus)
            self._splits[key] = corpus, checksums(corpus)
        return self._splits[key]
