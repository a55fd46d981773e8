"""From the folders that a user names to an analysis of each run in them."""

from collections import Counter
from collections.abc import Sequence

from slotjax.errors import SlotjaxError
from slotjax.files import PathLike, absolute
from slotjax.report.analysis import Analysis, CurvePoint, SlotRow
from slotjax.report.outcomes import RIGHT, judge
from slotjax.run_files import GOLD, METRICS, PREDICTIONS, SEEDS, FinishedRun, read_run

_REMEDY = "Restore the run's files, or train again."


def analyse_runs(directories: Sequence[PathLike], split: str | None) -> tuple[list[Analysis], str]:
    """Also returns the split. All runs share one, so that their scores can stand in one table."""
    if not directories:
        raise SlotjaxError("A report needs a run. Give the workdir of a finished one.")
    if split not in (None, "valid", "test"):
        raise SlotjaxError(f"A run has no predictions for the split {split}. Choose valid or test.")
    runs = _named_runs(directories)
    split = split or ("test" if all("test" in run.data for run in runs.values()) else "valid")
    analyses: list[Analysis] = []
    for name, run in runs.items():
        try:
            analyses.append(_analyse(name, run, split, analyses))
        except KeyError as error:
            raise SlotjaxError(f"{run.folder}: its {METRICS} or {split} records lack {error}. {_REMEDY}") from None
    return analyses, split


def _named_runs(directories: Sequence[PathLike]) -> dict[str, FinishedRun]:
    """A name is the path below the folder that all the runs share."""
    paths = [absolute(directory).parts for directory in directories]
    shared = max(count for count in range(min(map(len, paths))) if len({parts[:count] for parts in paths}) == 1)
    runs: dict[str, FinishedRun] = {}
    for directory, parts in zip(directories, paths, strict=True):
        name, run = "/".join(parts[shared:]), read_run(directory)
        seeds = run.metrics.get("seeds", ())
        runs |= {f"{name}/{SEEDS}/{seed}": read_run(run.folder / SEEDS / seed) for seed in seeds} or {name: run}
    return runs


def _analyse(name: str, run: FinishedRun, split: str, earlier: Sequence[Analysis]) -> Analysis:
    gold, predicted = run.records(split)
    scores, checksum = run.metrics[split], run.data[split]["sha256"]
    texts = [record["text"] for record in gold]
    if texts != [record["text"] for record in predicted]:
        raise SlotjaxError(f"{run.folder}: {GOLD}/ and {PREDICTIONS}/ hold different {split} sentences. {_REMEDY}")
    analysis = Analysis(
        name=name,
        config=run.config,
        scores=scores,
        slots={
            slot: SlotRow(slot, *(row[key] for key in ("open", "gold", "right", "precision", "recall", "f1")))
            for slot, row in scores["slots"].items()
        },
        epochs=[
            CurvePoint(epoch["train"]["loss"], epoch["valid"]["f1"], epoch["valid"].get("f1_ov"))
            for epoch in run.metrics["history"]
        ],
        best_epoch=run.metrics["best_epoch"],
        checksum=checksum,
        texts=texts,
        sentences=list(map(judge, gold, predicted, strict=True)),
        baseline=next((other for other in earlier if other.checksum == checksum), None),
    )
    if _span_counts(analysis) != Counter(
        {(slot, key): row[key] for slot, row in scores["slots"].items() for key in ("gold", "found", "right")}
    ):
        raise SlotjaxError(f"{run.folder}: its {split} records do not give the scores in its {METRICS}. {_REMEDY}")
    return analysis


def _span_counts(analysis: Analysis) -> Counter[tuple[str, str]]:
    gold = [mark for sentence in analysis.sentences for mark in sentence.gold]
    found = [mark for sentence in analysis.sentences for mark in sentence.predicted]
    right = [mark for mark in gold if mark.outcome == RIGHT]
    kinds = {"gold": gold, "found": found, "right": right}
    return Counter((mark.slot, key) for key, marks in kinds.items() for mark in marks)
