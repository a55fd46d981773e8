"""Encoded sentences to padded batches of few distinct shapes."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

Indices = Int[np.ndarray, " sentence"]

# Long sentences come in smaller batches, so that one of them does not multiply the memory of a step.
_MAX_TRAINING_WIDTH = 256
_PREDICTION_WORDS = 1536
# A pretrained encoder pays more for padding than for another shape.
_COSTLY_PREDICTION_WORDS, _COSTLY_WIDTHS = 640, (6, 8, 10, 12, 14, 16, 20)
# Each shape takes seconds to compile, so it must save this many padded words an epoch, and this share of all.
_MIN_SAVED_WORDS, _MIN_SAVED_SHARE = 2500, 0.02


class Batch(NamedTuple):
    """Arrays with a row for each sentence. A filler row has no word in `inputs["mask"]`."""

    inputs: Mapping[str, Any]
    targets: Mapping[str, Any]


class Ragged(NamedTuple):
    """Rows of all sentences, end to end. Sentence i has `values[starts[i]:starts[i + 1]]`."""

    values: np.ndarray
    starts: Int[np.ndarray, " sentence+1"]

    @classmethod
    def of(cls, values: np.ndarray, lengths: Iterable[int]) -> Ragged:
        return cls(values, np.fromiter(itertools.accumulate(lengths, initial=0), np.int64))

    def lengths(self) -> Int[np.ndarray, " sentence"]:
        return self.starts[1:] - self.starts[:-1]

    def padded(self, sentences: Indices, rows: int, width: int) -> np.ndarray:
        padded = np.zeros((rows, width, *self.values.shape[1:]), self.values.dtype)
        if len(sentences) == 1 or self.values.ndim > 2:  # Slices are quicker for few sentences, or wide rows.
            for row, index in enumerate(sentences.tolist()):
                own = self.values[self.starts[index] : self.starts[index + 1]]
                padded[row, : len(own)] = own
        else:
            positions = self.starts[sentences, None] + np.arange(width)
            real = positions < self.starts[sentences + 1, None]
            padded[: len(sentences)][real] = self.values[positions[real]]
        return padded


# Ragged arrays, and plain ones with an entry for each sentence.
Columns = dict[str, Ragged | np.ndarray]


class Encoded(NamedTuple):
    inputs: Columns
    targets: Columns

    def lengths(self) -> Int[np.ndarray, " sentence"]:
        """The width that each sentence needs: its words, or its word pieces."""
        ragged = (column for column in self.inputs.values() if isinstance(column, Ragged))
        return functools.reduce(np.maximum, map(Ragged.lengths, ragged))

    def word_counts(self) -> Int[np.ndarray, " sentence"]:
        mask = self.inputs["mask"]
        assert isinstance(mask, Ragged)
        return mask.lengths()

    def batch(self, plan: Plan) -> Batch:
        def pad(column: Ragged | np.ndarray) -> np.ndarray:
            if isinstance(column, Ragged):
                return column.padded(*plan)
            return np.pad(column[plan.sentences], (0, plan.rows - len(plan.sentences)))

        inputs, targets = ({name: pad(column) for name, column in columns.items()} for columns in self)
        return Batch({**inputs, "row": np.arange(plan.rows, dtype=np.int32)}, targets)


class Plan(NamedTuple):
    """The sentences of one batch, and its shape."""

    sentences: Indices
    rows: int
    width: int


def choose_widths(lengths: Int[np.ndarray, " sentence"], buckets: int = 8) -> list[int]:
    """At most `buckets` widths, each added where it saves the most padding."""
    candidates, counts = np.unique(lengths, return_counts=True)

    def padded_words(widths: list[int]) -> int:
        return int(counts @ np.array(widths)[np.searchsorted(widths, candidates)])

    widths = [int(candidates.max(initial=1))]
    while len(widths) < buckets:
        best = min((sorted({*widths, int(width)}) for width in candidates), key=padded_words, default=widths)
        if padded_words(widths) - padded_words(best) < max(_MIN_SAVED_WORDS, _MIN_SAVED_SHARE * lengths.sum()):
            break
        widths = best
    return widths


def training_plans(
    lengths: Int[np.ndarray, " sentence"], batch_size: int, widths: Sequence[int], rng: np.random.Generator
) -> list[Plan]:
    """Every sentence once, in random batches from narrow to wide. What a bucket leaves over joins the next."""
    if lengths.max() > widths[-1]:
        widths = [*widths, round_up(int(lengths.max()))]
    order = rng.permutation(len(lengths))
    buckets = np.searchsorted(widths, lengths[order])
    sizes = [max(1, min(batch_size, batch_size * _MAX_TRAINING_WIDTH // width)) for width in widths]
    plans, waiting = [], order[:0]
    for bucket, (width, size) in enumerate(zip(widths, sizes, strict=True)):
        waiting = np.concatenate([waiting, order[buckets == bucket]])
        passes_on = bucket < buckets.max() and sizes[bucket + 1] == size
        taken = len(waiting) // size * size if passes_on else len(waiting)
        plans += [Plan(waiting[start : start + size], size, width) for start in range(0, taken, size)]
        waiting = waiting[taken:]
    return plans


def in_shuffled_runs(plans: Sequence[Plan], longest: int, rng: np.random.Generator) -> list[list[Plan]]:
    """Runs of at most `longest` batches of one shape. Empty ones fill up its last run, so that it compiles once."""
    runs = []
    for _, group in itertools.groupby(plans, key=lambda plan: (plan.rows, plan.width)):
        alike = list(group)
        # A power of two seldom changes from one epoch to the next.
        steps = min(longest, 1 << (len(alike) - 1).bit_length())
        alike += [alike[0]._replace(sentences=np.arange(0))] * (-len(alike) % steps)
        runs += [alike[start : start + steps] for start in range(0, len(alike), steps)]
    return [runs[index] for index in rng.permutation(len(runs))]


def shuffled_batches(encoded: Encoded, batch_size: int = 32, *, epochs: int = 1, seed: int = 0) -> Iterator[Batch]:
    """Shuffled, bucketed, padded batches. No sentence is dropped or cut."""
    lengths, rng = encoded.lengths(), np.random.default_rng(seed)
    widths = choose_widths(lengths)
    for _ in range(epochs):
        for (plan,) in in_shuffled_runs(training_plans(lengths, batch_size, widths, rng), 1, rng):
            yield encoded.batch(plan)


def prediction_plans(
    lengths: Int[np.ndarray, " sentence"], widths: Sequence[int] = (), costly: bool = False
) -> Iterator[Plan]:
    """Longest first, in a near one of `widths` or else a fixed ladder: for each width, one row or a full batch."""
    words = _COSTLY_PREDICTION_WORDS if costly else _PREDICTION_WORDS
    widths = widths or (_COSTLY_WIDTHS if costly else ())
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = int(lengths[order[0]])
        width = next((width for width in widths if longest <= width <= 4 * round_up(longest)), round_up(longest))
        rows = 1 if len(lengths) <= 4 else max(1, words // width)
        yield Plan(order[:rows], rows, width)
        order = order[rows:]


def round_up(length: int) -> int:
    """The next of 8, 12, 16, 24, 32, 48, ..."""
    power = max(8, 1 << (length - 1).bit_length())
    return power * 3 // 4 if 8 < length <= power * 3 // 4 else power
