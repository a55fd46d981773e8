"""A config's teacher, which must not have trained on what its student is scored on."""

from ml_collections import ConfigDict

from slotjax import distillation, run_files, saving
from slotjax.buckets import reaching
from slotjax.data.augment import values_by_slot
from slotjax.errors import SlotjaxError
from slotjax.files import absolute
from slotjax.predictor import Predictor
from slotjax.records import Corpus
from slotjax.workdir import checksums


def validation_draw(config: ConfigDict) -> tuple[float, int]:
    """The share and the seed of a missing validation split. A student takes its teacher's."""
    run = _run_in(config.distill.teacher)
    if run and run.folder.parent.name == run_files.SEEDS:  # Seeds that train together share one draw.
        run = _run_in(str(run.folder.parent.parent)) or run
    settings = run.config if run and "data" in run.config else config.to_dict()
    return settings["data"]["valid_share"], settings["seed"]


def load_teacher(config: ConfigDict, corpus: Corpus) -> Predictor:
    name = config.distill.teacher
    if run := _run_in(name):
        same = {split for split, checksum in checksums(corpus).items() if run.data.get(split) == checksum}
        if "valid" not in same or (corpus.test and same.isdisjoint({"train", "test"})):
            other = "training and test" if "valid" in same else "validation"
            raise SlotjaxError(
                f"{name} had other {other} sentences, so it may have trained on those that score this run. Give both "
                f"runs the same data. If it has seen none of them, give {run.folder / run_files.MODEL} instead."
            )
    teacher = saving.load(name)
    distillation.check_slots(teacher, values_by_slot(corpus.train), name)
    return teacher


def _run_in(directory: str) -> run_files.FinishedRun | None:
    """None for a model that is not given as a run's workdir."""
    folder = absolute(directory)
    with reaching(folder):
        return run_files.read_run(folder) if directory and (folder / run_files.RUN).exists() else None
