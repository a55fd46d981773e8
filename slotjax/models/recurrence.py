"""LSTM and GRU arithmetic, arranged so that as little as possible runs inside the loop over words."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from slotjax.models.products import outer_sum, times

Named = dict[str, Array]
# affine(name, x) is x @ kernels[name] + drives[name][t]. A step calls it once for each name.
Affine = Callable[[str, Array], Array]
# (affine, context, carry, x) -> (carry, y)
Step = Callable[[Affine, Any, Any, Any], tuple[Any, Any]]


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def recur(step: Step, precision: str, kernels: Named, drives: Named, context: Any, carry: Any, xs: Any) -> Any:
    """The outputs of a scan over time, whose kernel gradients are one large product after the backward loop.

    Plain autodiff adds a small product into each kernel's gradient at every step, which is several times slower.
    `context` holds the values that all steps read: `step` must not close over arrays.
    """
    return _scan(step, precision, kernels, drives, context, carry, xs)[0]


def _scan(
    step: Step, precision: str, kernels: Named, drives: Named, context: Any, carry: Any, xs: Any
) -> tuple[Any, Named]:
    kernels = {name: kernel.astype(precision) for name, kernel in kernels.items()}
    flipped = {name: kernel.mT for name, kernel in kernels.items()}

    def advance(carry: Any, current: tuple[Named, Any]) -> tuple[Any, tuple[Any, Named]]:
        drive, x = current
        operands = {}

        def affine(name: str, operand: Array) -> Array:
            operands[name] = operand.astype(precision)
            return _times(operand, kernels[name], flipped[name]) + drive[name]

        carry, y = step(affine, context, carry, x)
        return carry, (y, operands)

    return jax.lax.scan(advance, carry, (drives, xs))[1]


def _recur_forward(step: Step, precision: str, kernels: Named, *rest: Any) -> tuple[Any, Any]:
    outputs, pullback, operands = jax.vjp(partial(_scan, step, precision, kernels), *rest, has_aux=True)
    return outputs, (pullback, operands)


def _recur_backward(step: Step, precision: str, saved: Any, cotangent: Any) -> tuple[Any, ...]:
    pullback, operands = saved
    drives, *rest = pullback(cotangent)
    kernels = {
        name: outer_sum(_by_kernel(operand), _by_kernel(drives[name]), precision) for name, operand in operands.items()
    }
    return kernels, drives, *rest


def _by_kernel(steps: Float[Array, "time *kernel batch width"]) -> Float[Array, "*kernel rows width"]:
    return jnp.moveaxis(steps, 0, -3).reshape(*steps.shape[1:-2], -1, steps.shape[-1])


recur.defvjp(_recur_forward, _recur_backward)


@jax.custom_vjp
def _times(operand: Array, kernel: Array, flipped: Array) -> Array:
    """A product whose backward pass reads a kernel that was transposed once, outside the loop."""
    return times(operand, kernel, kernel.dtype.name)


_times.defvjp(
    lambda operand, kernel, flipped: (_times(operand, kernel, flipped), flipped),
    lambda flipped, cotangent: (times(cotangent, flipped, flipped.dtype.name), None, None),
)


def _sigmoid(values: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * values) + 0.5


@partial(jax.checkpoint, prevent_cse=False)
def _lstm_update(gates: Float[Array, "... 4h"], cell: Float[Array, "... h"], real: Array) -> tuple[Array, Array]:
    # One tanh for all four gates, since a sigmoid is a scaled one: on slices, XLA's is several times slower.
    scales = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), cell.shape[-1])[None, None]
    admit, keep, candidate, emit = jnp.split(jnp.tanh(scales * gates), 4, axis=-1)
    cell = 0.5 * real * ((keep + 1) * cell + (admit + 1) * candidate)
    return 0.5 * (emit + 1) * jnp.tanh(cell), cell


@partial(jax.checkpoint, prevent_cse=False)
def gru_update(
    incoming: Float[Array, "... 3h"], recurrent: Float[Array, "... 3h"], state: Float[Array, "... h"]
) -> Float[Array, "... h"]:
    """Gates in the order reset, update, candidate, with the reset applied after the recurrent product."""
    gated = 2 * state.shape[-1]
    reset, update = jnp.split(_sigmoid(incoming[..., :gated] + recurrent[..., :gated]), 2, axis=-1)
    proposal = jnp.tanh(incoming[..., gated:] + reset * recurrent[..., gated:])
    return proposal + update * (state - proposal)


def _lstm_step(affine: Affine, _: None, carry: tuple[Array, Array], real: Array) -> tuple[Any, Array]:
    state, cell = _lstm_update(affine("state", carry[0]), carry[1], real)
    return (state, cell), state


def _gru_step(affine: Affine, _: None, state: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
    incoming, real = current
    state = real * gru_update(incoming, affine("state", state), state)
    return state, state


def bilstm(
    incoming: Float[Array, "batch word 2 4h"],
    kernel: Float[Array, "2 h 4h"],
    mask: Bool[Array, "batch word"],
    precision: str = "float32",
) -> Float[Array, "batch word 2h"]:
    """Both directions in one loop, from projected inputs. Gates are in the order input, forget, cell, output."""
    drives, real = _by_step(incoming, mask)
    zeros = jnp.zeros_like(drives[0, ..., : kernel.shape[1]])
    return _by_word(recur(_lstm_step, precision, {"state": kernel}, {"state": drives}, None, (zeros, zeros), real))


def bigru(
    incoming: Float[Array, "batch word 2 3h"],
    kernel: Float[Array, "2 h 3h"],
    bias: Float[Array, "2 3h"],
    mask: Bool[Array, "batch word"],
    precision: str = "float32",
) -> Float[Array, "batch word 2h"]:
    steps, real = _by_step(incoming, mask)
    zeros = jnp.zeros_like(steps[0, ..., : kernel.shape[1]])
    drives = jnp.zeros_like(steps) + bias[None, :, None]
    return _by_word(recur(_gru_step, precision, {"state": kernel}, {"state": drives}, None, zeros, (steps, real)))


def _by_step(
    incoming: Float[Array, "batch word 2 gates"], mask: Bool[Array, "batch word"]
) -> tuple[Float[Array, "word 2 batch gates"], Float[Array, "word 2 batch 1"]]:
    """The backward direction meets the padding first, and keeps a zero state through it."""

    def pair(forward: Array, backward: Array) -> Array:
        return jnp.stack([forward.swapaxes(0, 1), backward.swapaxes(0, 1)[::-1]], axis=1)

    return pair(incoming[:, :, 0], incoming[:, :, 1]), pair(mask, mask)[..., None].astype(incoming.dtype)


def _by_word(states: Float[Array, "word 2 batch h"]) -> Float[Array, "batch word 2h"]:
    return jnp.concatenate([states[:, 0], states[::-1, 1]], axis=-1).swapaxes(0, 1)
