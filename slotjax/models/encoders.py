"""Encoders that are trained from scratch."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from slotjax.models import recurrence
from slotjax.models.layers import Dropout, Linear, LookedUp, loop_precision, rounded_kernels
from slotjax.seam import Arrays, Features, Params, Projected, linear_stage_of

GateInputs = Float[Array, "batch word 2 gates"]


class _Bidirectional(nn.Module):
    # Units in each direction.
    width: int
    # On the inputs and on the outputs.
    dropout: float = 0.0
    precision: str = "float32"
    gates: ClassVar[int]

    def setup(self) -> None:
        def init(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
            return jax.random.uniform(key, shape, minval=-(self.width**-0.5), maxval=self.width**-0.5)

        self.input = Linear(2 * self.gates * self.width, self.precision, init, repeats=True)
        self.recurrent = self.param("recurrent", init, (2, self.width, self.gates * self.width))
        self.input_dropout, self.output_dropout = Dropout(self.dropout), Dropout(self.dropout)

    def linear_stage(self, features: Features, inputs: Arrays, change: bool = False) -> Features:
        """One projection for all words and both directions."""
        has_copies = self.has_rng("sentence") and not (self.dropout or change)
        original = features.original if has_copies and isinstance(features, LookedUp) else None
        values = self.input_dropout(features.values, inputs)
        projected = self.input(values, features.mask if change else None, original)
        return Projected(projected, features.mask, features.word)

    @nn.nowrap
    def rounded_params(self, params: Params) -> Params:
        return {**params, "input": rounded_kernels(params["input"], self.precision)}

    def __call__(self, features: Features, inputs: Arrays) -> Features:
        values, mask, word = features if isinstance(features, Projected) else self.linear_stage(features, inputs)
        states = self._states(values.reshape(*mask.shape, 2, -1), mask, loop_precision(self, self.precision))
        return Features(self.output_dropout(states, inputs), mask, word)

    def _states(self, incoming: GateInputs, mask: Bool[Array, "batch word"], precision: str) -> Array:
        raise NotImplementedError


class BiLSTM(_Bidirectional):
    """One bidirectional LSTM layer of `width` units each way."""

    gates: ClassVar[int] = 4

    def _states(self, incoming: GateInputs, mask: Bool[Array, "batch word"], precision: str) -> Array:
        return recurrence.bilstm(incoming, self.recurrent, mask, precision)


class BiGRU(_Bidirectional):
    """One bidirectional GRU layer of `width` units each way."""

    gates: ClassVar[int] = 3

    def setup(self) -> None:
        super().setup()
        self.recurrent_bias = self.param("recurrent_bias", nn.initializers.zeros, (2, self.gates * self.width))

    def _states(self, incoming: GateInputs, mask: Bool[Array, "batch word"], precision: str) -> Array:
        return recurrence.bigru(incoming, self.recurrent, self.recurrent_bias, mask, precision)


class ContextWindow(nn.Module):
    """Gives `encoder` each word's vector beside its neighbours'. `size` is odd."""

    encoder: nn.Module
    size: int = 3

    def linear_stage(self, features: Features, inputs: Arrays, change: bool = False) -> Features:
        # A change to a word reaches its neighbours' rows too.
        mask = self._windows(features.mask[..., None]).any(axis=-1) if change else features.mask
        projected = linear_stage_of(self.encoder, self._widened(features)._replace(mask=mask), inputs, change)
        return projected if isinstance(projected, Projected) else features

    def __call__(self, features: Features, inputs: Arrays) -> Features:
        return self.encoder(features if isinstance(features, Projected) else self._widened(features), inputs)

    def _widened(self, features: Features) -> Features:
        return features._replace(values=self._windows(jnp.where(features.mask[..., None], features.values, 0)))

    def _windows(self, values: Float[Array, "batch word width"]) -> Float[Array, "batch word size*width"]:
        reach, length = self.size // 2, values.shape[1]
        padded = jnp.pad(values, ((0, 0), (reach, reach), (0, 0)))
        return jnp.concatenate([padded[:, shift : shift + length] for shift in range(self.size)], axis=-1)
