"""One seed's side of training: validation, the best model, and the files that report on it."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from etils import epath

from slotjax import metrics, run_files, saving
from slotjax.calibration import calibrate
from slotjax.data.batching import choose_widths, round_up
from slotjax.events import write_events
from slotjax.files import json_line, write_json, write_lines
from slotjax.predictor import Predictor
from slotjax.recipe import Recipe
from slotjax.records import Corpus, Example
from slotjax.seam import Params

log = logging.getLogger(__name__)

History = list[dict[str, Any]]


class Judge:
    """Scores parameters through the same path as `predict`, and keeps the best in a run's folder."""

    def __init__(self, recipe: Recipe, corpus: Corpus, params: Params) -> None:
        self._recipe, self._corpus = recipe, corpus
        self._predictor = Predictor(recipe.model, params, recipe.codec, jax.devices())
        self._valid = self._predictor.prepare(corpus.valid)
        # These sentences are tagged only a few times, so few shapes matter more than little padding.
        *narrow, widest = choose_widths(self._valid.encoded.lengths())
        self._predictor.widths = [*narrow, round_up(widest)]
        self._seen_values = metrics.value_hashes(corpus.train) | {
            metrics.value_hash(slot, "".join(words))
            for slot, values in recipe.listed_values.items()
            for words in values
        }
        # By folder. Saving every new best model would take a tenth of a short epoch.
        self._unsaved: dict[epath.Path, Params] = {}

    def is_done(self, history: History) -> bool:
        scores, recipe = self._scores(history), self._recipe
        since_better = len(scores) - 1 - scores.index(max(scores)) if scores else 0
        return len(scores) >= recipe.epochs or since_better >= (recipe.patience or recipe.epochs)

    def end_epoch(
        self, folder: epath.Path, history: History, params: Params, entry: Mapping[str, Any], label: str
    ) -> None:
        """Adds the entry, with validation scores, to the history."""
        self._predictor.set_params(params)
        scores = metrics.score(
            self._corpus.valid, self._predictor.finish(self._valid), self._recipe.codec.labels.open_slots
        )
        valid = metrics.headline(scores)
        history.append({**entry, "valid": valid})
        if is_best := self._best_epoch(history) == len(history):
            self._unsaved[folder] = jax.tree.map(np.array, params)
        if len(history) == 1:
            self.save_best()
        if jax.process_index() == 0:
            write_events(folder / run_files.EVENTS, len(history), history[-1])
        shown = ", ".join(f"{name} {value:.2f}" for name, value in valid.items() if value is not None)
        summary = f"loss {entry['train']['loss']:.3f}, {entry['seconds']:.1f} s; valid {shown}"
        log.info("%s %d: %s%s", label, len(history), summary, " (best)" * (is_best and not self._recipe.keep_last))

    def save_best(self) -> None:
        """Brings the folders up to date with the best models so far."""
        for folder in list(self._unsaved):
            self._predictor.set_params(self._unsaved.pop(folder))
            saving.save(folder, self._predictor, self._seen_values)

    def conclude(self, folder: epath.Path, history: History) -> dict[str, Any]:
        """Calibrates the best model, scores it as users will load it, and writes metrics.json."""
        predictor, results = self._predictor, {}
        predictor.set_params(saving.saved_params(folder))
        predictor.min_confidence = 0.0
        # Iterative delexicalization chooses by its confidences, so there they would change the tags.
        if predictor.codec.delexicalizer is None:
            calibrate(predictor, self._valid, self._corpus.valid)
            # A span raises the expected F1 only if its probability is above half of that F1.
            f1 = history[self._best_epoch(history) - 1]["valid"]["f1"] or 0
            predictor.min_confidence = round(self._recipe.span_floor * f1 / 100, 2)
            saving.save(folder, predictor, self._seen_values)
        for split, examples in self._corpus.splits().items():
            if split != "train":
                records = predictor.finish(self._valid) if split == "valid" else predictor.predict(examples)
                results[split] = metrics.score(examples, records, predictor.codec.labels.open_slots, self._seen_values)
                if jax.process_index() == 0:
                    write_lines(folder / run_files.PREDICTIONS / f"{split}.jsonl", map(json_line, records))
                    write_lines(folder / run_files.GOLD / f"{split}.jsonl", map(self._gold_line, examples))
        losses = [epoch["train"]["loss"] for epoch in history]
        facts = {"devices": jax.device_count(), "train_loss": losses, "best_epoch": self._best_epoch(history)}
        return write_metrics(folder, {**results, **facts, "history": history})

    def _gold_line(self, example: Example) -> str:
        record = example.record()
        for slot in record["slots"]:
            slot["seen"] = metrics.value_hash(slot["slot"], slot["value"]) in self._seen_values
        return json_line(record)

    def _scores(self, history: History) -> list[float]:
        return [epoch["valid"][self._recipe.select] or 0 for epoch in history]

    def _best_epoch(self, history: History) -> int:
        """Counted from 1. Of equal scores the later wins, since it has trained for longer."""
        if self._recipe.keep_last:
            return len(history)
        scores = self._scores(history)
        return max(range(len(scores)), key=lambda index: (scores[index], index), default=-1) + 1


def write_metrics(folder: epath.Path, results: dict[str, Any]) -> dict[str, Any]:
    if jax.process_index() == 0:
        write_json(folder / run_files.METRICS, results)
    return results


def mean_scores(scores: Sequence[metrics.Scores]) -> metrics.Scores:
    names = [name for name in scores[0] if all(isinstance(each.get(name), float) for each in scores)]
    return {name: sum(each[name] for each in scores) / len(scores) for name in names}
