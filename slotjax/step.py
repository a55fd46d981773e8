"""The train step: one pure function for one device, over a named axis."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Int, UInt32

from slotjax.data.batching import Batch
from slotjax.objectives import Objective, Scalar
from slotjax.seam import TABLE, Params, Seam, decoded_of, losses_of

Rows = dict[str, Int[Array, " row"]]


class TrainState(NamedTuple):
    params: Params
    optimizer: optax.OptState
    step: Int[Array, ""]
    key: UInt32[Array, " 2"]


TrainStep = Callable[[TrainState, Batch], tuple[TrainState, dict[str, Scalar]]]


@functools.partial(jax.jit, static_argnums=0)
def init_params(model: nn.Module, batch: Batch, seed: int | Array = 0) -> Params:
    """Fresh parameters. Only the shapes of `batch` matter."""

    def use_everything(model: Seam, batch: Batch) -> None:
        losses_of(model, model.embed(batch.inputs), *batch)
        decoded_of(model, batch.inputs)

    return model.init(jax.random.key(seed), batch, method=use_everything)["params"]


def init_state(params: Params, optimizer: optax.GradientTransformation, seed: int | Array = 0) -> TrainState:
    key = jax.random.key_data(jax.random.fold_in(jax.random.key(seed), 1))
    return TrainState(params, jax.jit(optimizer.init)(params), jnp.zeros((), jnp.int32), key)


def make_train_step(
    model: nn.Module,
    objective: Objective,
    optimizer: optax.GradientTransformation,
    *,
    axis_name: str | None = None,
    sparse_rows: bool = True,
    average: bool = False,
    skip_empty: bool = False,
) -> TrainStep:
    """`step(state, batch) -> (state, loss terms summed over the batch)`.

    With `axis_name`, each device of `pmap` or `shard_map` passes the same state and its own part of the batch.
    With `sparse_rows`, the optimizer sees only the embedding rows of the batch, and the rest of each table and
    of its moments stands still; that needs an optimizer whose state mirrors the parameters, as Adam's does.
    With `average`, the gradient is that of the mean over sentences, not of the sum.
    With `skip_empty`, a batch that is all filler changes nothing.
    """

    def step(state: TrainState, batch: Batch) -> tuple[TrainState, dict[str, Scalar]]:
        whole = (state.params, state.optimizer)
        rows, batch = _rows_in_use(state.params, batch, axis_name) if sparse_rows else ({}, batch)
        params, optimizer_state = _take_rows(whole, rows)
        key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)

        # shard_map would sum the gradient of an unvarying input by itself, and pmap would not.
        local = params if axis_name is None else jax.lax.pcast(params, axis_name, to="varying")
        (loss, terms), gradients = jax.value_and_grad(objective, has_aux=True)(local, model, batch, key)
        terms = {**terms, "loss": loss, "sentences": batch.inputs["mask"].any(axis=1).sum(dtype=jnp.float32)}
        if axis_name is not None:
            gradients, terms = jax.lax.psum((gradients, terms), axis_name)
        if average:
            gradients = jax.tree.map(lambda gradient: gradient / jnp.maximum(terms["sentences"], 1), gradients)

        updates, moved = optimizer.update(gradients, optimizer_state, params)
        updated = optax.apply_updates(params, updates), moved
        counts = terms["sentences"] > 0 if skip_empty else 1
        if skip_empty:
            updated = jax.tree.map(functools.partial(jnp.where, counts), updated, (params, optimizer_state))
        params, optimizer_state = _put_rows(whole, rows, updated)
        return TrainState(params, optimizer_state, state.step + counts, state.key), terms

    return step


def repeated(step: TrainStep) -> TrainStep:
    """Several steps in one call, over batches that are stacked on a new first axis. Their terms are summed."""

    def steps(state: TrainState, batches: Batch) -> tuple[TrainState, dict[str, Scalar]]:
        if len(batches.inputs["mask"]) == 1:
            return step(state, jax.tree.map(lambda array: array[0], batches))
        state, terms = jax.lax.scan(step, state, batches)
        return state, jax.tree.map(jnp.sum, terms)

    return steps


def _table_name(path: Sequence[Any]) -> str | None:
    keys = [getattr(entry, "key", None) for entry in path[-2:]]
    return keys[0] if len(keys) == 2 and keys[1] == TABLE else None


def _rows_in_use(params: Params, batch: Batch, axis_name: str | None) -> tuple[Rows, Batch]:
    """Each table's rows in the global batch, once each, and the batch with its ids counted among those rows."""
    rows, inputs = {}, dict(batch.inputs)
    for path, table in jax.tree.leaves_with_path(params):
        name = _table_name(path)
        if name in inputs and name is not None:
            ids = everyones = jnp.asarray(batch.inputs[name], jnp.int32)
            if axis_name is not None:
                # A sum, since shard_map knows that its result is the same on all devices.
                slots = jnp.zeros((jax.lax.axis_size(axis_name), *ids.shape), ids.dtype)
                everyones = jax.lax.psum(slots.at[jax.lax.axis_index(axis_name)].set(ids), axis_name)
            # One place where each id occurs holds its row. The other places point past the table, so that they
            # read zeros and are never written back.
            everyones, places = everyones.reshape(-1), jnp.arange(everyones.size, dtype=ids.dtype)
            place_of = jnp.zeros(len(table), ids.dtype).at[everyones].max(places)
            rows[name] = jnp.where(place_of[everyones] == places, everyones, len(table))
            inputs[name] = place_of[ids]
    return rows, batch._replace(inputs=inputs)


def _take_rows(tree: Any, rows: Rows) -> Any:
    def take(path: Sequence[Any], leaf: Array) -> Array:
        chosen = rows.get(_table_name(path) or "")
        return leaf if chosen is None else jnp.take(leaf, chosen, axis=0, fill_value=0)

    return jax.tree.map_with_path(take, tree)


def _put_rows(tree: Any, rows: Rows, updated: Any) -> Any:
    def put(path: Sequence[Any], leaf: Array, new: Array) -> Array:
        chosen = rows.get(_table_name(path) or "")
        return new if chosen is None else jnp.asarray(leaf).at[chosen].set(new, mode="drop")

    return jax.tree.map_with_path(put, tree, updated)
