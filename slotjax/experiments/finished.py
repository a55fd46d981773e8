"""Where an experiment's runs live, and what it takes from those that have finished."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from etils import epath

from slotjax import run_files
from slotjax.errors import SlotjaxError
from slotjax.experiments.planning import SHARED_DRAW, RowPlan
from slotjax.metrics import headline
from slotjax.records import slots_by_span

_CHECKSUM_DIGITS = 16

# A row's folder, and a seed.
RunKey = tuple[str, int]


@dataclass(frozen=True)
class Finished:
    # The run's line in the results file.
    summary: dict[str, Any]
    # By measure, a row for each sentence: twice its right spans, and its found plus gold spans. F1 is their ratio.
    counts: dict[str, np.ndarray]


def run_folder(row_folder: epath.Path, seeds: Sequence[int]) -> epath.Path:
    if len(seeds) == 1:
        return row_folder / f"seed-{seeds[0]}"
    # Groups with the same ends and other gaps must not share a folder.
    gaps = "" if len(seeds) == seeds[-1] - seeds[0] + 1 else f"-{zlib.crc32(repr(list(seeds)).encode()):08x}"
    return row_folder / f"seeds-{seeds[0]}-{seeds[-1]}{gaps}"


def find_finished(row_folder: epath.Path, plan: RowPlan, seed: int) -> Finished | None:
    """None if the seed has no finished run. Raises if it has only one that is damaged, or not the one asked for."""
    # An unfinished group goes on as a whole, so its seeds do not count yet.
    groups = sorted(filter(run_files.is_finished, row_folder.glob("seeds-*"))) if row_folder.exists() else []
    places = {run_folder(row_folder, [seed]): seed}
    places |= {group / run_files.SEEDS / str(seed): SHARED_DRAW for group in groups}
    refusals = []
    for folder in filter(run_files.is_finished, places):
        try:
            run = run_files.read_run(folder)
            if not (differences := plan.expected[places[folder]].differences(run, seed)):
                return Finished(_summary(run, row_folder.name, seed), _counts(run))
            remedy = "Choose another --workdir, or train it again with --overwrite."
            refusals.append(f"{folder} was made with {'; '.join(differences)}. {remedy}")
        except SlotjaxError as error:
            refusals.append(str(error))
        except KeyError as error:
            refusals.append(f"The files of {folder} lack {error}. Restore them, or train again with --overwrite.")
    if refusals:
        raise SlotjaxError(refusals[0])
    return None


def _summary(run: run_files.FinishedRun, row: str, seed: int) -> dict[str, Any]:
    scores = {
        f"{split}.{name}": round(value, 4)
        for split in _scored_splits(run)
        for name, value in headline(run.metrics[split]).items()
        if value is not None
    }
    history = run.metrics["history"]
    return {
        "row": row,
        "seed": seed,
        "scores": scores,
        "epochs": len(history),
        "best_epoch": run.metrics["best_epoch"],
        "seconds": round(sum(epoch["seconds"] for epoch in history), 1),
        "devices": run.metrics["devices"],
        "data": {split: facts["sha256"][:_CHECKSUM_DIGITS] for split, facts in run.data.items()},
    }


def _counts(run: run_files.FinishedRun) -> dict[str, np.ndarray]:
    counts: dict[str, np.ndarray] = {}
    for split in _scored_splits(run):
        slots = run.metrics[split]["slots"]
        gold, predicted = run.records(split)
        normal, opened = by_kind = np.zeros((2, len(gold), 2), np.float32)
        for sentence, records in enumerate(zip(gold, predicted, strict=True)):
            wanted, given = map(slots_by_span, records)
            for span in (*wanted, *given):
                by_kind[int(slots[span[2]]["open"]), sentence] += (span in wanted and span in given, 1)
        counts |= {f"{split}.f1": normal + opened, f"{split}.f1_ov": opened, f"{split}.f1_normal": normal}
    return counts


def _scored_splits(run: run_files.FinishedRun) -> list[str]:
    return [split for split in run.data if split != "train"]
