"""An epoch as the arguments of the step's calls: padded on the host, or gathered from data on the devices."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from slotjax.data.batching import Batch, Encoded, Plan, Ragged
from slotjax.devices import place, sharding_over, whole_rows

# Each device holds up to four times this, with spare room and the next epoch. More goes a call at a time.
_MAX_RESIDENT_BYTES = 2**28
_FILLER = -1


class Call(NamedTuple):
    """The arrays of `batches` have the axes (seed, step, row, ...). With `resident`, they only number its sentences."""

    resident: Encoded | None
    batches: Batch


class Epoch(Sequence[Call]):
    """`runs` has, for each seed and call, a plan for each step."""

    def __init__(self, encoded: Sequence[Encoded], runs: Sequence[Sequence[Sequence[Plan]]], resident: bool) -> None:
        self._encoded, self._resident = encoded, None
        # Swapped values can give one seed a call more than another, which then gets a batch of filler.
        self._calls = list(itertools.zip_longest(*runs, fillvalue=()))
        if resident and sum(array.nbytes for array in jax.tree.leaves(encoded)) <= _MAX_RESIDENT_BYTES:
            self._resident = place(jax.tree.map(_stacked_with_room, *encoded), sharding_over(jax.local_devices()))

    def __len__(self) -> int:
        return len(self._calls)

    def __getitem__(self, call: int) -> Call:  # type: ignore[override]
        runs = self._calls[call]
        steps, rows, width = _shape(runs)
        chosen = [[run[step].sentences if step < len(run) else np.arange(0) for step in range(steps)] for run in runs]
        if self._resident is not None:
            return Call(self._resident, _numbered(chosen, rows, width))
        batches = [
            encoded.batch(Plan(sentences, rows, width))
            for encoded, run in zip(self._encoded, chosen, strict=True)
            for sentences in run
        ]

        def stack(*arrays: np.ndarray) -> np.ndarray:
            return (np.stack(arrays) if len(arrays) > 1 else arrays[0]).reshape(len(runs), steps, *arrays[0].shape)

        return Call(None, jax.tree.map(stack, *batches))

    def one_of_each_shape(self) -> Iterator[Call]:
        return (self[call] for call in {_shape(runs): call for call, runs in enumerate(self._calls)}.values())


def batches_of(call: Call) -> Batch:
    """The padded batches of a call, or of one device's part of it."""
    return call.batches if call.resident is None else jax.vmap(_gathered)(call.resident, call.batches)


def _shape(runs: Sequence[Sequence[Plan]]) -> tuple[int, int, int]:
    """The steps, rows and width that hold each seed's run."""
    rows = whole_rows(max(plan.rows for run in runs for plan in run), jax.device_count())
    return max(map(len, runs)), rows, max(plan.width for run in runs for plan in run)


def _stacked_with_room(*arrays: np.ndarray) -> np.ndarray:
    """In a length that seldom changes between epochs, since each new one would compile the step again."""
    room = 1 << max(map(len, arrays)).bit_length()
    stacked = np.zeros((len(arrays), room, *arrays[0].shape[1:]), arrays[0].dtype)
    for own, array in zip(stacked, arrays, strict=True):
        own[: len(array)] = array
    return stacked


def _numbered(chosen: Sequence[Sequence[np.ndarray]], rows: int, width: int) -> Batch:
    numbers = np.full((len(chosen), len(chosen[0]), rows), _FILLER, np.int32)
    for seed, run in enumerate(chosen):
        for step, sentences in enumerate(run):
            numbers[seed, step, : len(sentences)] = sentences
    row = np.broadcast_to(np.arange(rows, dtype=np.int32), numbers.shape)
    return Batch({"sentence": numbers, "row": row, "shape": np.zeros((*numbers.shape, width), bool)}, {})


def _gathered(encoded: Encoded, numbered: Batch) -> Batch:
    sentences, width = numbered.inputs["sentence"], numbered.inputs["shape"].shape[-1]

    def pad(column: Ragged | np.ndarray) -> jax.Array:
        values, places, real = column, sentences, sentences != _FILLER
        if isinstance(column, Ragged):
            values, places = column.values, column.starts[sentences][..., None] + jnp.arange(width)[None, None]
            real = real[..., None] & (places < column.starts[sentences + 1][..., None])
        return jnp.take(values, jnp.where(real, places, len(values)), axis=0, fill_value=0)  # type: ignore[arg-type]

    inputs, targets = ({name: pad(column) for name, column in columns.items()} for columns in encoded)
    return Batch({**inputs, "row": numbered.inputs["row"]}, targets)
