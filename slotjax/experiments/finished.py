"""Where an experiment's runs live, and what it takes from those that have finished."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np
from etils import epath

from slotjax import run_files
from slotjax.errors import SlotjaxError
from slotjax.experiments.planning import SHARED_DRAW, RowPlan
from slotjax.experiments.results import RunLine, packed
from slotjax.metrics import headline
from slotjax.records import slots_by_span

_CHECKSUM_DIGITS = 16

# A row's folder, and a seed.
RunKey = tuple[str, int]


def run_folder(row_folder: epath.Path, seeds: Sequence[int]) -> epath.Path:
    if len(seeds) == 1:
        return row_folder / f"seed-{seeds[0]}"
    # Groups with the same ends and other gaps must not share a folder.
    gaps = "" if len(seeds) == seeds[-1] - seeds[0] + 1 else f"-{zlib.crc32(repr(list(seeds)).encode()):08x}"
    return row_folder / f"seeds-{seeds[0]}-{seeds[-1]}{gaps}"


def find_finished(row_folder: epath.Path, plan: RowPlan, seed: int) -> RunLine | None:
    """None if the seed has no finished run. Raises if it has only one that is damaged, or not the one asked for."""
    # An unfinished group goes on as a whole, so its seeds do not count yet.
    groups = sorted(filter(run_files.is_finished, row_folder.glob("seeds-*"))) if row_folder.exists() else []
    places = {run_folder(row_folder, [seed]): seed}
    places |= {group / run_files.SEEDS / str(seed): SHARED_DRAW for group in groups}
    refusals = []
    for folder in filter(run_files.is_finished, places):
        try:
            run = run_files.read_run(folder)
            expected = plan.expected[places[folder]]
            if not (differences := expected.differences(run, seed)):
                return _summary(run, row_folder.name, seed, expected.fingerprint(seed))
            remedy = "Choose another --workdir, or train it again with --overwrite."
            refusals.append(f"{folder} was made with {'; '.join(differences)}. {remedy}")
        except SlotjaxError as error:
            refusals.append(str(error))
        except KeyError as error:
            refusals.append(f"The files of {folder} lack {error}. Restore them, or train again with --overwrite.")
    if refusals:
        raise SlotjaxError(refusals[0])
    return None


def find_recorded(lines: Mapping[str, RunLine], row: str, plan: RowPlan, seed: int) -> RunLine | None:
    """Among the runs of results files, by fingerprint."""
    fingerprints = (plan.expected[draw].fingerprint(seed) for draw in (seed, SHARED_DRAW))
    return next((lines[each] | {"row": row} for each in fingerprints if each in lines), None)


def _summary(run: run_files.FinishedRun, row: str, seed: int, fingerprint: str) -> RunLine:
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
        "fingerprint": fingerprint,
        "spans": {split: _packed_counts(run, split) for split in _scored_splits(run)},
    }


def _packed_counts(run: run_files.FinishedRun, split: str) -> str:
    slots = run.metrics[split]["slots"]
    gold, predicted = run.records(split)
    counts = np.zeros((len(gold), 2, 2), int)
    for sentence, records in enumerate(zip(gold, predicted, strict=True)):
        wanted, given = map(slots_by_span, records)
        for span in (*wanted, *given):
            counts[sentence, int(slots[span[2]]["open"])] += (span in wanted and span in given, 1)
    return packed(counts)


def _scored_splits(run: run_files.FinishedRun) -> list[str]:
    return [split for split in run.data if split != "train"]
