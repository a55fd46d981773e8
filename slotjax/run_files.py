"""The files of a run, and reading those of a finished one. It needs no JAX."""

import json
from dataclasses import dataclass
from typing import Any

from etils import epath

from slotjax.buckets import reaching
from slotjax.errors import SlotjaxError
from slotjax.files import PathLike, given_path
from slotjax.records import Record

RUN, CONFIG, METRICS = "run.json", "config.json", "metrics.json"
MODEL, CHECKPOINT, EVENTS, SEEDS = "model", "checkpoint", "tensorboard", "seeds"
# Each has a SPLIT.jsonl for valid and test. A gold slot also says whether its value was "seen" in training.
PREDICTIONS, GOLD = "predictions", "gold"
# In the order of deletion: a run is finished while it has metrics, and is ours while it has run.json.
ALL = (METRICS, CHECKPOINT, MODEL, SEEDS, PREDICTIONS, GOLD, EVENTS, CONFIG, RUN)
RUN_FORMAT_VERSION = 1
# A key of config.json, in runs with value lists, unlabelled text, a teacher or an extension.
MATERIAL_CHECKSUM = "material_checksum"


def is_finished(folder: epath.Path) -> bool:
    return (folder / METRICS).exists()


@dataclass(frozen=True)
class FinishedRun:
    folder: epath.Path
    config: dict[str, Any]
    metrics: dict[str, Any]
    # For each split, its number of "sentences" and their "sha256".
    data: dict[str, dict[str, Any]]

    def records(self, split: str) -> tuple[list[Record], list[Record]]:
        """The gold records of a split, and the predicted ones."""
        if split not in self.data:
            raise SlotjaxError(f"{self.folder} had no {split} split. Train with --{split}=PATH.")
        gold, predicted = (self._lines(f"{kind}/{split}.jsonl", split) for kind in (GOLD, PREDICTIONS))
        return gold, predicted

    def _lines(self, name: str, split: str) -> list[Record]:
        path, expected = self.folder / name, self.data[split]["sentences"]
        records = [_parsed(line, f"{path}:{number}") for number, line in enumerate(_content(path).splitlines(), 1)]
        if len(records) != expected:
            raise SlotjaxError(
                f"{path}: {len(records):,} lines for {expected:,} sentences. Restore it, or train again."
            )
        return records


def read_run(directory: PathLike) -> FinishedRun:
    """One seed's run. The folder of `train --seeds` holds several, under seeds/."""
    folder = given_path(directory)
    with reaching(folder):
        if not (folder / RUN).exists():
            raise SlotjaxError(
                f"{folder} is no slotjax run: it has no {RUN}. Give one run's workdir, such as ROW/seed-0."
            )
    run = _read(folder / RUN)
    if not {"format_version", "data"} <= run.keys():
        raise SlotjaxError(f"{folder} is no slotjax run: its {RUN} is another program's. Give a run's workdir.")
    if run["format_version"] > RUN_FORMAT_VERSION:
        raise SlotjaxError(f"{folder} has the newer format version {run['format_version']}. Upgrade slotjax.")
    if not is_finished(folder):
        raise SlotjaxError(f"{folder} is unfinished: it has no {METRICS}. Repeat its command to finish it.")
    return FinishedRun(folder, _read(folder / CONFIG), _read(folder / METRICS), run["data"])


def _read(path: epath.Path) -> dict[str, Any]:
    return _parsed(_content(path), str(path))


def _content(path: epath.Path) -> bytes:
    if not path.exists():
        raise SlotjaxError(f"{path} is missing. Restore it, or train again.")
    return path.read_bytes()


def _parsed(content: bytes, place: str) -> Any:
    try:
        if isinstance(value := json.loads(content), dict):
            return value
    except ValueError:
        pass
    raise SlotjaxError(f"{place}: this is no JSON object. Restore the file, or train again.")
