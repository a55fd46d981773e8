"""BERT on the seam: an embedder of word pieces, and an encoder that returns a row for each word."""

import functools
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from slotjax.models.layers import Dropout, Embedding, Linear, rounded_kernels
from slotjax.seam import Arrays, Features, Params

Hidden = Float[Array, "batch piece width"]
WordPiece = Literal["first", "last"]


class PieceEmbedder(nn.Module):
    """The vectors of a sentence's word pieces, without positions or special tokens."""

    pieces: int
    width: int

    @nn.compact
    def __call__(self, inputs: Arrays) -> Features:
        values = Embedding(self.pieces, self.width, 0.02, name="pieces")(inputs)
        return Features(values, inputs["piece_mask"], inputs["piece_word"])


@functools.partial(jax.checkpoint, prevent_cse=False)
def _gelu(values: Array) -> Array:
    """Recomputed on the way back, which is quicker than keeping its three wide parts."""
    return 0.5 * values * (1 + jax.lax.erf(values * 0.5**0.5))


class _Layer(nn.Module):
    heads: int
    inner_width: int
    epsilon: float
    dropout: float
    precision: str

    @nn.compact
    def __call__(self, hidden: Hidden, mask: Bool[Array, "batch piece"], inputs: Arrays) -> tuple[Hidden, Hidden]:
        width = hidden.shape[-1]

        def add_and_normalize(name: str, hidden: Hidden, values: Array) -> Hidden:
            values = Dropout(self.dropout)(Linear(width, self.precision, name=f"{name}_output")(values), inputs)
            return nn.LayerNorm(self.epsilon, use_fast_variance=False, name=f"{name}_norm")(hidden + values)

        projected = Linear(3 * width, self.precision, name="attention_input")(hidden)
        query, key, value = jnp.unstack(projected.reshape(*mask.shape, 3, self.heads, -1), axis=2)
        attended = jax.nn.dot_product_attention(query, key, value, mask=mask[:, None, None])
        hidden = add_and_normalize("attention", hidden, attended.reshape(hidden.shape))
        inner = _gelu(Linear(self.inner_width, self.precision, name="mlp_input")(hidden))
        hidden = add_and_normalize("mlp", hidden, inner)
        return hidden, hidden


class BertEncoder(nn.Module):
    """A word's vector is that of one `piece`. Longer text than `positions` is read in windows that overlap by half."""

    layers: int
    heads: int
    inner_width: int
    positions: int = 512
    epsilon: float = 1e-12
    dropout: float = 0.0
    precision: str = "float32"
    piece: WordPiece = "first"

    def __call__(self, features: Features, inputs: Arrays) -> Features:
        return Features.of_words(self.word_states(features, inputs, every_layer=False)[:, :, 0], inputs["mask"])

    @nn.nowrap
    def rounded_params(self, params: Params) -> Params:
        # As their bits: a CPU's loop over layers would first turn bfloat16 weights back into float32, in each call.
        stack = rounded_kernels(params["stack"], self.precision)
        return {**params, "stack": _viewed(stack, jnp.bfloat16, jnp.uint16)}

    @nn.compact
    def word_states(
        self, features: Features, inputs: Arrays, every_layer: bool
    ) -> Float[Array, "batch word layer width"]:
        sentences, pieces, width = features.values.shape
        size = min(pieces, self.positions - 2)
        stride = max(size // 2, 1)
        starts = np.arange(0, pieces - size + stride, stride)
        lengths = features.mask.sum(axis=1)

        # Each window becomes a row: [CLS], its pieces, [SEP].
        padded = jnp.pad(features.values, ((0, 0), (1, int(starts[-1]) + size + 1 - pieces), (0, 0)))
        hidden = jnp.stack([padded[:, start : start + size + 2] for start in starts], 1).reshape(-1, size + 2, width)
        ends = 1 + jnp.clip(lengths[:, None] - starts[None], 0, size).reshape(-1, 1)
        position = jnp.arange(size + 2)[None]
        init = nn.initializers.normal(0.02)
        for name, place in (("opening", 0), ("closing", ends)):
            hidden = jnp.where((position == place)[..., None], self.param(name, init, (width,))[None, None], hidden)
        hidden = hidden + self.param("position_embedding", init, (self.positions, width))[None, : size + 2]
        hidden = nn.LayerNorm(self.epsilon, use_fast_variance=False, name="embedding_norm")(hidden)

        windows = {"row": (inputs["row"][:, None] * len(starts) + np.arange(len(starts))[None]).reshape(-1)}
        stack = nn.scan(
            nn.map_variables(_Layer, "params", _from_bits, init=self.is_initializing()),
            variable_axes={"params": 0},
            split_rngs={"params": True, "sentence": True},
            in_axes=nn.broadcast,
            length=self.layers,
        )(self.heads, self.inner_width, self.epsilon, self.dropout, self.precision, name="stack")
        last, every = stack(Dropout(self.dropout)(hidden, windows), position <= ends, windows)

        states = (jnp.moveaxis(every, 0, 2) if every_layer else last[:, :, None]).reshape(
            sentences, len(starts) * (size + 2), -1, width
        )
        rows, chosen = jnp.arange(sentences)[:, None], jnp.asarray(inputs["first_piece"])
        if self.piece == "last":
            chosen = chosen.at[rows, features.word].max(jnp.arange(pieces)[None] * features.mask)
        window = _central_window(chosen, lengths, size, stride)
        return states[rows, window * (size + 2) + chosen - window * stride + 1]


def _viewed(params: Params, old: DTypeLike, new: DTypeLike) -> Params:
    return jax.tree.map(lambda leaf: leaf.view(new) if leaf.dtype == old else leaf, params)


def _from_bits(params: Params) -> Params:
    return _viewed(params, jnp.uint16, jnp.bfloat16)


def _central_window(
    pieces: Int[Array, "batch word"], lengths: Int[Array, " batch"], size: int, stride: int
) -> Int[Array, "batch word"]:
    """The window in which a piece has the most context, among those that its own sentence needs."""
    last = jnp.maximum(-((size - lengths) // stride), 0)
    return jnp.clip((pieces - (size - stride) // 2) // stride, 0, last[:, None])
