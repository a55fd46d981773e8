"""Data parallelism: a copy of the state on each device, and a part of each batch."""

import contextlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from slotjax.errors import SlotjaxError

AXIS = "devices"


def sharding_over(devices: Sequence[jax.Device], *axes: str) -> NamedSharding:
    """Replicated, or with `AXIS` split along the first axis."""
    return NamedSharding(Mesh(np.array(devices), (AXIS,)), PartitionSpec(*axes))


def place(tree: Any, sharding: NamedSharding) -> Any:
    """Puts arrays that every process holds whole onto devices."""
    if sharding.is_fully_addressable:
        return jax.device_put(tree, sharding)
    return jax.tree.map(
        lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), jax.device_get(tree)
    )


def whole_rows(rows: int, devices: int) -> int:
    """`rows`, with enough filler to give each device the same number."""
    return -(-rows // devices) * devices


class Pmapped:
    """Runs `step(state, shared, batch)` on all devices, which divide the batch. Each process passes all of it."""

    def __init__(self, step: Callable[[Any, Any, Any], Any], row_axis: int = 0) -> None:
        self._mapped: Any = jax.pmap(step, AXIS, in_axes=(None, None, 0), out_axes=None, donate_argnums=0)
        self._row_axis = row_axis

    def __call__(self, state: Any, shared: Any, batch: Any) -> Any:
        return self._mapped(state, shared, jax.tree.map(self._own_part, batch))

    def lower(self, state: Any, shared: Any, batch: Any) -> jax.stages.Lowered:
        return self._mapped.lower(state, shared, jax.tree.map(self._own_part, batch))

    def _own_part(self, array: np.ndarray) -> np.ndarray:
        axis, parts = self._row_axis, (jax.process_count(), jax.local_device_count(), -1)
        divided = array.reshape(*array.shape[:axis], *parts, *array.shape[axis + 1 :])
        return np.moveaxis(divided, (axis, axis + 1), (0, 1))[jax.process_index()]


def on_any_host(*flags: bool) -> list[bool]:
    """Agreement between processes, all of which must call this together."""
    if jax.process_count() == 1:
        return list(flags)
    return multihost_utils.process_allgather(np.array(flags)).any(axis=0).tolist()


def same_on_all_hosts(text: str) -> bool:
    if jax.process_count() == 1:
        return True
    return len(set(multihost_utils.process_allgather(np.uint32(zlib.crc32(text.encode()))).tolist())) == 1


@contextlib.contextmanager
def together() -> Iterator[bool]:
    """Says whether this is the process that writes. All leave the block together, or all fail."""
    try:
        yield jax.process_index() == 0
    except SlotjaxError, OSError:
        on_any_host(True)
        raise
    if on_any_host(False)[0]:
        raise SlotjaxError("Another host has stopped with an error. Its log has the reason.")
