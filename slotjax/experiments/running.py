"""An experiment from its definition to its tables."""

import dataclasses
import logging
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from etils import epath

from slotjax.corpora import load_corpus
from slotjax.data.formats.source import ReadOptions
from slotjax.errors import SlotjaxError
from slotjax.experiments.bootstraps import bootstraps
from slotjax.experiments.dataset_statistics import dataset_statistics
from slotjax.experiments.definition import Experiment, setting_text
from slotjax.experiments.finished import RunKey, find_finished, find_recorded, run_folder
from slotjax.experiments.loading import load_experiment
from slotjax.experiments.outputs import recorded_runs, write_outputs
from slotjax.experiments.planning import SHARED_DRAW, Planner, RowPlan
from slotjax.experiments.processes import find_backend, run_commands
from slotjax.experiments.results import Results, RunLine
from slotjax.experiments.summary import Summary
from slotjax.files import PathLike, absolute, is_local

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    # What the JSON output holds.
    summary: Summary
    # A message for each run that failed, or that was found and could not be used.
    problems: list[str]


def run_experiment(
    experiment: Experiment | str,
    workdir: PathLike,
    *,
    seeds: Sequence[int] = (),
    overrides: Mapping[str, Any] | None = None,
    valid: PathLike | None = None,
    test: PathLike | None = None,
    options: ReadOptions | None = None,
    jobs: int = 1,
    together: int | None = None,
    overwrite: bool = False,
    tables_only: bool = False,
    reuse: Sequence[PathLike] = (),
    output: PathLike | None = None,
) -> Outcome:
    """Trains the runs that `workdir` lacks, each in a process of its own, and writes the tables.

    `seeds` and `overrides` apply to every row. `jobs` processes run at once, each with at most `together` seeds:
    by default one on a CPU, and all of a row's on an accelerator. `overwrite` replaces runs of other settings or data.
    A run that one of the results files in `reuse` has, with the same settings and data, is not trained again.
    """
    experiment = load_experiment(experiment) if isinstance(experiment, str) else experiment
    experiment = experiment.with_each_row(seeds=seeds) if seeds else experiment
    root, changes = absolute(workdir), {key: setting_text(value) for key, value in (overrides or {}).items()}
    if "data.name" in changes or test:
        experiment = experiment.with_each_row(published={})  # Those figures are of other data.
    if min(jobs, 1 if together is None else together) < 1:
        raise SlotjaxError("--jobs and --together must be at least 1.")
    if root.is_file() or (tables_only and experiment.tables and not root.exists()):
        raise SlotjaxError(f"{workdir} is no folder. Give the experiment's folder as --workdir.")
    plans = Planner(changes, valid, test, options or ReadOptions()).plans(experiment)
    datasets = [{"name": name, "statistics": dataset_statistics(load_corpus(name))} for name in experiment.datasets]

    wanted = [(folder, seed) for folder, plan in plans.items() for seed in plan.seeds]
    finished, refused = _look_up(root, plans, wanted)
    if reuse:
        finished = _reused(reuse, plans, [key for key in wanted if key not in refused]) | finished
    problems = [] if overwrite and not tables_only else list(refused.values())
    missing = [key for key in wanted if key not in finished and refused.get(key) not in problems]
    if wanted:
        log.info("Runs: %d finished, %d missing, %d unusable.", len(finished), len(missing), len(problems))
    if tables_only:
        for folder, absent in _by_row(missing).items():
            log.info("%s has no finished run for seed %s.", root / folder, ", ".join(map(str, absent)))
    elif missing:
        for problem in problems:
            log.warning("%s", problem)
        failures = _train(root, plans, missing, jobs, together, overwrite)
        trained, unusable = _look_up(root, plans, missing)
        finished |= trained
        # A run that failed because another process finished it first is no problem.
        problems += dict.fromkeys(reason for key, reason in (unusable | failures).items() if key not in trained)

    runs = [finished[key] for key in wanted if key in finished]
    results = Results(experiment, changes, runs, [], datasets)
    results = dataclasses.replace(results, bootstraps=bootstraps(results))
    return Outcome(write_outputs(results, root / "tables" if output is None else output), problems)


def _look_up(
    root: epath.Path, plans: Mapping[str, RowPlan], keys: Iterable[RunKey]
) -> tuple[dict[RunKey, RunLine], dict[RunKey, str]]:
    """The runs that have finished, and why some that have cannot be used."""
    finished, refused = {}, {}
    for folder, seed in keys:
        try:
            if run := find_finished(root / folder, plans[folder], seed):
                finished[folder, seed] = run
        except SlotjaxError as error:
            refused[folder, seed] = str(error)
    return finished, refused


def _reused(files: Sequence[PathLike], plans: Mapping[str, RowPlan], keys: Iterable[RunKey]) -> dict[RunKey, RunLine]:
    lines = recorded_runs([files] if isinstance(files, str | os.PathLike) else files)
    runs = {(row, seed): run for row, seed in keys if (run := find_recorded(lines, row, plans[row], seed))}
    log.info("The results files have %d runs with the settings and data that are asked for.", len(runs))
    return runs


def _by_row(keys: Iterable[RunKey]) -> dict[str, list[int]]:
    seeds: dict[str, list[int]] = {}
    for folder, seed in keys:
        seeds.setdefault(folder, []).append(seed)
    return seeds


def _train(
    root: epath.Path,
    plans: Mapping[str, RowPlan],
    keys: Sequence[RunKey],
    jobs: int,
    together: int | None,
    overwrite: bool,
) -> dict[RunKey, str]:
    """Returns why each run failed that did."""
    backend = find_backend()
    accelerated = backend != "cpu"
    if backend == "tpu" and jobs > 1:
        raise SlotjaxError("--jobs is for a CPU or a GPU, since one run takes the whole TPU. Leave it out.")
    commands: dict[str, list[str]] = {}
    labels: dict[RunKey, str] = {}
    for folder, seeds in _by_row(keys).items():
        size = together or (len(seeds) if accelerated else 1)
        for group in (seeds[start : start + size] for start in range(0, len(seeds), size)):
            workdir = run_folder(root / folder, group)
            flags = [f"--workdir={workdir}", f"--config.seed={group[0] if len(group) == 1 else SHARED_DRAW}"]
            flags += [f"--seeds={setting_text(group)}"] * (len(group) > 1) + ["--overwrite"] * overwrite
            label = f"{folder}/{workdir.name}"
            commands[label] = [sys.executable, "-m", "slotjax.main", "train", *plans[folder].train_flags, *flags]
            labels |= {(folder, seed): label for seed in group}
    # The system's temporary folder is often small, or in memory.
    if is_local(root):
        root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bert-cache-", dir=root if is_local(root) else None) as cache:
        shared = [f"--bert-cache={cache}"] * (len(commands) > 1 and not accelerated)
        reasons = run_commands({label: command + shared for label, command in commands.items()}, jobs)
    return {key: f"{label} failed: {reasons[label]}" for key, label in labels.items() if label in reasons}
