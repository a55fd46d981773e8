"""The probability of each predicted span, from probabilities of single tags and steps."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from slotjax.models.crf import at_tags
from slotjax.seam import Decoded

PerWord = Float[Array, "batch word"]
Tags = Int[Array, "batch word"]


def decode_markov(
    marginals: Float[Array, "batch word tag"], tags: Tags, next_as_tagged: PerWord, next_inside: PerWord
) -> Decoded:
    """For a chain whose spans all open with `B-`. The last two arguments are given each word's own tag."""
    return _decoded(marginals, tags, at_tags(marginals, tags), jnp.roll(next_as_tagged, 1, axis=1), 1 - next_inside)


def decode_independent(
    probabilities: Float[Array, "batch word tag"], tags: Tags, mask: Bool[Array, "batch word"]
) -> Decoded:
    """For words tagged independently, where an `I-` that continues nothing opens a span too."""
    probabilities = probabilities * mask[..., None]
    tags = jnp.where(mask, tags, 0)
    inside = tags + tags % 2
    begin = jnp.maximum(inside - 1, 0)
    before = jnp.pad(probabilities[:, :-1], ((0, 0), (1, 0), (0, 0)))
    after = jnp.pad(probabilities[:, 1:], ((0, 0), (0, 1), (0, 0)))
    continuable = at_tags(before, begin) + at_tags(before, inside)
    opening = at_tags(probabilities, begin) + at_tags(probabilities, inside) * (1 - continuable)
    return _decoded(probabilities, tags, opening, at_tags(probabilities, inside), 1 - at_tags(after, inside))


def _decoded(
    marginals: Float[Array, "batch word tag"], tags: Tags, opening: PerWord, going_on: PerWord, closing: PerWord
) -> Decoded:
    """Multiplies along each span: it opens at its first word, goes on at the others, and closes after the last."""
    previous = jnp.pad(tags[:, :-1], ((0, 0), (1, 0)))
    continues = (tags > 0) & (tags == previous + previous % 2)

    def extend(so_far: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        continuing, factor = current
        so_far = jnp.where(continuing, so_far * factor, factor)
        return so_far, so_far

    factors = jnp.where(continues, going_on, opening).T
    products = jax.lax.scan(extend, factors[0], (continues.T, factors))[1].T
    entropy = jax.scipy.special.entr(marginals).sum(axis=-1)
    return Decoded(tags, jnp.clip(products * closing, 0, 1), {"entropy": entropy})
