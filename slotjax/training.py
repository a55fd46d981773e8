"""The one training loop."""

import collections
import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from etils import epath
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from slotjax import run_files, saving, store, workdir
from slotjax.checkpoints import Progress, restore_checkpoint, save_checkpoint, stop_requests
from slotjax.devices import on_any_host, place, sharding_over, together, whole_rows
from slotjax.epochs import Epoch
from slotjax.errors import Interrupted, SlotjaxError
from slotjax.files import PathLike, absolute
from slotjax.recipe import Recipe
from slotjax.records import Corpus
from slotjax.runs import Judge, mean_scores, write_metrics
from slotjax.stepping import Training

log = logging.getLogger(__name__)

# Calls that may be in flight before the loop reads a loss, and so waits for the device.
_LOOKAHEAD = 8
# Calls between looks at the clock and at signals, which several hosts must take together.
_CALLS_BETWEEN_POLLS = 16


def train(
    recipe: Recipe,
    corpus: Corpus,
    directory: PathLike,
    *,
    seeds: Sequence[int] = (),
    config: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    checkpoint_seconds: float = 120,
) -> dict[str, Any]:
    """Trains on all devices, keeps the best model in `directory`, scores it, and returns what metrics.json holds.

    `seeds` train at once in the place of the recipe's own, each into `directory/seeds/SEED`.
    An unfinished run in `directory` goes on from its checkpoint, if it had the same `config` and data.
    """
    if not corpus.valid:
        raise SlotjaxError("Training needs validation sentences. Give some, or call slotjax.with_validation first.")
    open_slots = recipe.codec.labels.open_slots
    if recipe.select == "f1_ov" and not any(tag[2:] in open_slots for example in corpus.valid for tag in example.tags):
        raise SlotjaxError("No validation sentence has an open-vocabulary slot. Use --config.train.select=f1.")
    if not open_slots and getattr(recipe.objective, "slots", None) == "open":
        raise SlotjaxError('The objective has no open-vocabulary slot to perturb. Name some, or use slots="all".')
    if recipe.batch_size % jax.device_count():
        raise SlotjaxError(
            f"A batch of {recipe.batch_size} cannot be divided among {jax.device_count()} devices. "
            f"Try --config.train.batch_size={whole_rows(recipe.batch_size, jax.device_count())}."
        )
    saving.check_savable(recipe.model)
    root, config = absolute(directory), config or recipe.settings()
    if recipe.material_checksum:
        config = {**config, run_files.MATERIAL_CHECKSUM: recipe.material_checksum}
    folders = {seed: root / run_files.SEEDS / str(seed) for seed in seeds} or {recipe.seed: root}
    data = workdir.checksums(corpus)
    with workdir.claim(root, {**config, "seeds": list(seeds)} if seeds else config, data, overwrite):
        loop = _Loop(recipe, corpus, folders, root / run_files.CHECKPOINT, checkpoint_seconds)
        loop.run()
        runs = {}
        for (seed, folder), history in zip(folders.items(), loop.progress.histories, strict=True):
            if seeds:
                workdir.describe(folder, {**config, "seed": seed}, data)
            results = runs[seed] = loop.judge.conclude(folder, history)
        if seeds:
            means: dict[str, Any] = {
                split: mean_scores([run[split] for run in runs.values()])
                for split in ("valid", "test")
                if split in results
            }
            results = write_metrics(root, {**means, "devices": jax.device_count(), "seeds": runs})
        with together() as writes:
            if writes and loop.checkpoint.exists():
                loop.checkpoint.rmtree()
        return results


class _Loop:
    def __init__(
        self, recipe: Recipe, corpus: Corpus, folders: Mapping[int, epath.Path], checkpoint: epath.Path, seconds: float
    ) -> None:
        self.epochs, self.folders, self.checkpoint, self.checkpoint_seconds = (
            recipe.epochs,
            folders,
            checkpoint,
            seconds,
        )
        self.training = Training(recipe, corpus.train, list(folders))
        state, self.progress = self.training.first_state(), Progress([[] for _ in folders])
        self.has_checkpoint = store.exists(checkpoint)
        if self.has_checkpoint:
            state, self.progress = restore_checkpoint(checkpoint, state)
            log.info(
                "Continuing in epoch %d, after %d calls of the step.", self.progress.epoch + 1, self.progress.calls
            )
        self.state = place(state, sharding_over(jax.local_devices()))
        self.judge = Judge(recipe, corpus, self.training.params_of(self.state, 0))
        self.in_flight: collections.deque[dict[str, jax.Array]] = collections.deque()
        self.saved_at = time.monotonic()

    def run(self) -> None:
        with contextlib.ExitStack() as stack:
            self.signals = stack.enter_context(stop_requests())
            bar = stack.enter_context(tqdm(disable=True if jax.process_index() else None, leave=False, unit="step"))
            if not bar.disable and log.isEnabledFor(logging.INFO):
                stack.enter_context(logging_redirect_tqdm([logging.getLogger("slotjax")]))
            preparer = stack.enter_context(ThreadPoolExecutor(1))
            upcoming = preparer.submit(self.training.epoch, self.progress.epoch)
            # A CPU's few cores are busy with one program, and hosts must compile theirs in the same order.
            compile_ahead = jax.default_backend() != "cpu" and jax.process_count() == 1
            while not all(map(self.judge.is_done, self.progress.histories)):
                started, epoch = time.perf_counter(), upcoming.result()
                if compile_ahead:
                    self.training.compile(self.state, epoch)
                    compile_ahead = False
                if self.progress.epoch + 1 < self.epochs:
                    upcoming = preparer.submit(self.training.epoch, self.progress.epoch + 1)
                self._train_epoch(epoch, bar, started - self.progress.seconds)
                self._end_epoch()
                self._poll()
            if self.has_checkpoint:
                self._save()  # An older checkpoint would know nothing of the last models.
            self.judge.save_best()

    def _train_epoch(self, epoch: Epoch, bar: tqdm, started: float) -> None:
        progress = self.progress
        bar.total = bar.n + len(epoch) * (self.epochs - progress.epoch) - progress.calls
        bar.set_description(f"epoch {progress.epoch + 1}/{self.epochs}")
        while progress.calls < len(epoch):
            self.state, terms = self.training.step(self.state, epoch[progress.calls])
            self.in_flight.append(terms)
            progress.calls += 1
            self._collect(keep=_LOOKAHEAD if progress.calls < len(epoch) else 0)
            progress.seconds = time.perf_counter() - started
            bar.update()
            if progress.calls % _CALLS_BETWEEN_POLLS == 0 or (self.signals and jax.process_count() == 1):
                self._poll()

    def _collect(self, keep: int = 0) -> None:
        """Adds up the losses of the calls in flight, but for the last few."""
        totals = self.progress.totals
        while len(self.in_flight) > keep:
            for name, values in jax.device_get(self.in_flight.popleft()).items():
                totals[name] = (values.astype(np.float64) + totals.get(name, 0.0)).tolist()
            if not np.isfinite(totals["loss"]).all():
                self.judge.save_best()
                raise SlotjaxError(
                    f"The loss is not finite in epoch {self.progress.epoch + 1}. "
                    "Lower train.learning_rate or objective.epsilon."
                )

    def _end_epoch(self) -> None:
        """A seed that has stopped early is carried along, and no longer looked at."""
        progress = self.progress
        sentences = progress.totals.pop("sentences")
        for index, ((seed, folder), history) in enumerate(zip(self.folders.items(), progress.histories, strict=True)):
            if not self.judge.is_done(history):
                means = {name: totals[index] / sentences[index] for name, totals in progress.totals.items()}
                entry = {"train": means, "seconds": progress.seconds}
                label = f"Seed {seed}, epoch" if len(self.folders) > 1 else "Epoch"
                self.judge.end_epoch(folder, history, self.training.params_of(self.state, index), entry, label)
        self.progress = Progress(progress.histories, progress.epoch + 1)

    def _poll(self) -> None:
        stop, due = on_any_host(bool(self.signals), time.monotonic() - self.saved_at >= self.checkpoint_seconds)
        if stop or due:
            self._save()
        if stop:
            message = f"Stopped and saved in {self.checkpoint.parent}. The same command continues the run."
            raise Interrupted(message, *self.signals[:1])

    def _save(self) -> None:
        self._collect()
        self.judge.save_best()
        save_checkpoint(self.checkpoint, self.state, self.progress)
        self.saved_at, self.has_checkpoint = time.monotonic(), True
