"""A linear-chain CRF over BIO tags. It knows no network.

Tag 0 is `O`, odd tags are `B-`, and each even tag after them is the same slot's `I-`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

# The sums over paths are matrix products of rescaled probabilities. They are exact in float32 for word scores
# of any size as long as no transition is vanishingly small beside another, so transitions are bounded.
MAX_TRANSITION = 30.0
_FORBIDDEN = -1e30
_EXACT = jax.lax.Precision.HIGHEST

Scores = Float[Array, "batch word tag"]
Tags = Int[Array, "batch word"]
Mask = Bool[Array, "batch word"]


class Chain(NamedTuple):
    """The scores of all paths through a batch. Build it with `chain`."""

    # Start and end scores are folded into the first and last words.
    scores: Scores
    transitions: Float[Array, "previous next"]
    mask: Mask
    # Whether `I-x` may follow only `B-x` and `I-x`.
    constrained: bool


def chain(
    scores: Scores,
    transitions: Float[Array, "previous next"],
    start: Float[Array, " tag"],
    end: Float[Array, " tag"],
    mask: Mask,
    *,
    constrained: bool,
) -> Chain:
    """Transitions count up to `MAX_TRANSITION` either way: the odds between two can reach e^60."""
    position = jnp.arange(mask.shape[1])[None, :, None]
    if constrained:
        start = jnp.where(_inside(len(start)), _FORBIDDEN, start)
    scores = scores + jnp.where(position == 0, start[None, None], 0)
    scores = scores + jnp.where(position == mask.sum(axis=1)[:, None, None] - 1, end[None, None], 0)
    return Chain(scores, jnp.clip(transitions, -MAX_TRANSITION, MAX_TRANSITION), mask, constrained)


def path_score(chain: Chain, tags: Tags) -> Float[Array, " batch"]:
    words = jnp.where(tags[..., None] == jnp.arange(len(chain.transitions))[None, None], chain.scores, 0).sum(axis=2)
    moves = jnp.pad(chain.transitions[tags[:, :-1], tags[:, 1:]], ((0, 0), (1, 0)))
    return jnp.where(chain.mask, words + moves, 0).sum(axis=1)


def log_partition(chain: Chain) -> Float[Array, " batch"]:
    """The log of the sum over all paths; 0 for a sentence without words."""
    forward, shifts = _forward(chain)
    total = jax.nn.logsumexp(forward[:, -1], axis=-1) + shifts.sum(axis=1)
    return jnp.where(chain.mask[:, 0], total, 0)


def log_marginals(chain: Chain) -> Scores:
    """The log probability of each tag at each word."""
    return jax.nn.log_softmax(_forward(chain)[0] + _backward(chain))


def viterbi(chain: Chain) -> Tags:
    """The best path; `O` on padding."""
    moves = _moves(chain)

    def advance(best: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        scores, real = current
        following = (best[:, :, None] + moves[None]).max(axis=1) + scores
        return jnp.where(real, following - following.max(axis=1, keepdims=True), best), best

    def retreat(tag: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        # Finding the one predecessor that matters is cheaper than keeping all of them on the way out.
        best, real = current
        return jnp.where(real[:, 0], (best + moves.T[tag]).argmax(axis=1), tag), tag

    scores, real = _after_first(chain)
    last, bests = jax.lax.scan(advance, chain.scores[:, 0], (scores, real))
    first, rest = jax.lax.scan(retreat, last.argmax(axis=1), (bests, real), reverse=True)
    return jnp.where(chain.mask, jnp.concatenate([first[None], rest]).T, 0)


def span_factors(chain: Chain, tags: Tags) -> tuple[Scores, Float[Array, "batch word"], Float[Array, "batch word"]]:
    """Log marginals, then two probabilities at each word, given its tag in `tags`.

    They are that the next word has its tag in `tags`, and that the next word continues this word's slot.
    """
    backward = _backward(chain)
    following = jax.nn.softmax(_moves(chain)[tags] + jnp.roll(chain.scores + backward, -1, axis=1))
    has_next = jnp.pad(chain.mask[:, 1:], ((0, 0), (0, 1)))

    def next_is(wanted: Tags) -> Array:
        return jnp.where(has_next, jnp.take_along_axis(following, wanted[..., None], axis=2)[..., 0], 0)

    marginals = jax.nn.log_softmax(_forward(chain)[0] + backward)
    return marginals, next_is(jnp.roll(tags, -1, axis=1)), next_is(tags + tags % 2)


def _inside(count: int) -> Bool[np.ndarray, " tag"]:
    return (np.arange(count) % 2 == 0) & (np.arange(count) > 0)


def _moves(chain: Chain) -> Float[Array, "previous next"]:
    if not chain.constrained:
        return chain.transitions
    tag = np.arange(len(chain.transitions))
    same_slot = (tag[:, None] + 1) // 2 == (tag[None] + 1) // 2
    return jnp.where(~_inside(len(tag))[None] | same_slot, chain.transitions, _FORBIDDEN)


def _after_first(chain: Chain) -> tuple[Float[Array, "word batch tag"], Bool[Array, "word batch 1"]]:
    return chain.scores[:, 1:].swapaxes(0, 1), chain.mask.T[1:, :, None]


def _centred(logs: Float[Array, "batch tag"]) -> tuple[Float[Array, "batch tag"], Float[Array, " batch"]]:
    top = jax.lax.stop_gradient(logs.max(axis=1))
    return logs - top[:, None], top


def _forward(chain: Chain) -> tuple[Scores, Float[Array, "batch word"]]:
    """Log forward sums, each less its largest entry, and what was taken off. Padding repeats the last word's."""
    weights = jnp.exp(chain.transitions)
    inside = _inside(len(weights))[None]
    staying, entering = jnp.diag(chain.transitions)[None], jnp.pad(jnp.diag(chain.transitions, 1), (1, 0))[None]

    def advance(previous: Array, current: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        scores, real = current
        sums = jnp.log(jnp.matmul(jnp.exp(previous), weights, precision=_EXACT))
        if chain.constrained:
            # An `I-` tag's two predecessors may both lie far below the best tag, so add them as logs.
            sums = jnp.where(inside, jnp.logaddexp(previous + staying, jnp.roll(previous, 1, axis=1) + entering), sums)
        following, shift = _centred(jnp.where(real, sums + scores, previous))
        return following, (following, shift)

    first, first_shift = _centred(chain.scores[:, 0])
    rest, shifts = jax.lax.scan(advance, first, _after_first(chain))[1]
    return jnp.concatenate([first[None], rest]).swapaxes(0, 1), jnp.concatenate([first_shift[None], shifts]).T


def _backward(chain: Chain) -> Scores:
    """Log backward sums, each up to a constant."""
    count = len(chain.transitions)
    tag = np.arange(count)
    # Under the constraints, any tag may precede `O` and `B-`, and a slot's tags also its `I-`.
    free = ~_inside(count)[None] if chain.constrained else np.ones((1, count), bool)
    own_inside = tag + tag % 2
    continuing = jnp.where(tag > 0, chain.transitions[tag, own_inside], _FORBIDDEN)[None]
    weights = jnp.exp(chain.transitions).T

    def retreat(following: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        scores, real = current
        ahead = following + scores
        centred, top = _centred(jnp.where(free, ahead, _FORBIDDEN))
        sums = jnp.log(jnp.matmul(jnp.exp(centred), weights, precision=_EXACT))
        if chain.constrained:
            sums = jnp.logaddexp(sums, ahead[:, own_inside] + continuing - top[:, None])
        previous = jnp.where(real, _centred(sums)[0], 0)
        return previous, previous

    last = jnp.zeros_like(chain.scores[:, 0])
    rest = jax.lax.scan(retreat, last, _after_first(chain), reverse=True)[1]
    return jnp.concatenate([rest, last[None]]).swapaxes(0, 1)
