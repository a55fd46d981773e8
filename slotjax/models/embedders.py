"""Embedders: inputs to the vectors that objectives perturb."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from slotjax.models.layers import Dropout, Embedding, Linear, LookedUp
from slotjax.seam import Arrays, Features


class WordEmbedder(nn.Module):
    """A vector for each word, beside the sum of those of its prefixes, suffixes and shape if `affixes` has rows."""

    words: int
    width: int
    affixes: int = 0
    affix_width: int = 0
    init_std: float | None = None

    @nn.compact
    def __call__(self, inputs: Arrays) -> Features:
        words = Embedding(self.words, self.width, self.init_std, name="words")
        values = words(inputs)
        if not self.affixes:
            features = LookedUp(*Features.of_words(values, inputs["mask"]))
            features.original = words.originals(inputs)
            return features
        spelling = Embedding(self.affixes, self.affix_width, self.init_std, name="affixes")(inputs)
        # Added one by one, XLA reads them from the table without writing them out first.
        total = functools.reduce(jnp.add, jnp.unstack(spelling, axis=2))
        values = jnp.concatenate([values, total * spelling.shape[2] ** -0.5], axis=-1)
        return Features.of_words(values, inputs["mask"])


class LayerMix(nn.Module):
    """A learned, scaled softmax mix of a frozen encoder's layers, which arrive as `inputs["layers"]`."""

    @nn.compact
    def __call__(self, inputs: Arrays) -> Features:
        layers = inputs["layers"]
        weights = jax.nn.softmax(self.param("weights", nn.initializers.zeros, (layers.shape[2],)))
        weights = weights * self.param("scale", nn.initializers.ones, ())
        return Features.of_words(_mixed(weights, layers), inputs["mask"])


@jax.custom_vjp
def _mixed(weights: Float[Array, " layer"], layers: Float[Array, "batch word layer width"]) -> Array:
    """As a sum over an axis, XLA would first write all the layers out in float32."""
    return functools.reduce(jnp.add, (weights[index] * layers[:, :, index] for index in range(len(weights))))


def _mixed_backward(operands: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    weights, layers = operands
    for_layers = (weights[None, None, :, None] * cotangent[:, :, None]).astype(layers.dtype)
    return jnp.einsum("bwld,bwd->bwl", layers, cotangent).sum(axis=(0, 1)), for_layers


_mixed.defvjp(lambda *operands: (_mixed(*operands), operands), _mixed_backward)


class Narrowed(nn.Module):
    """An embedder's vectors in `width` numbers with a fixed norm, so that one recipe suits any pretrained encoder."""

    embedder: nn.Module
    width: int
    norm: float
    dropout: float = 0.0
    precision: str = "float32"

    @nn.compact
    def __call__(self, inputs: Arrays) -> Features:
        features = self.embedder(inputs)
        # Adam moves each weight alike, so a wider layer must start with larger weights to change as slowly.
        init = nn.initializers.normal(features.values.shape[-1] ** 0.5 / 100)
        values = Linear(self.width, self.precision, init)(Dropout(self.dropout)(features.values, inputs))
        factor = self.norm * jax.lax.rsqrt(jnp.square(values).sum(axis=-1, keepdims=True) + 1e-6)
        return features._replace(values=values * factor)


class FixedVectors(nn.Module):
    """A table of pretrained vectors, read at `inputs["known"]`.

    It does not train, or the training words would move away from their neighbours that only prediction meets.
    """

    words: int
    width: int

    @nn.compact
    def __call__(self, inputs: Arrays) -> Features:
        values = Embedding(self.words, self.width, name="known")(inputs)
        return Features.of_words(jax.lax.stop_gradient(values), inputs["mask"])


class JoinedEmbedder(nn.Module):
    """Two embedders' vectors for each word, side by side."""

    first: nn.Module
    second: nn.Module

    def __call__(self, inputs: Arrays) -> Features:
        first, second = self.first(inputs), self.second(inputs)
        return first._replace(values=jnp.concatenate([first.values, second.values], axis=-1))


class EncodedEmbedder(nn.Module):
    """An embedder and an encoder as one embedder, which moves the perturbation to the encoder's output."""

    embedder: nn.Module
    encoder: nn.Module

    def __call__(self, inputs: Arrays) -> Features:
        return self.encoder(self.embedder(inputs), inputs)
