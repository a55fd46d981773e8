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
MAX_GAP = 50.0
_FORBIDDEN, _TINY = -1e30, 1e-37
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
    weights = jnp.exp(chain.transitions)
    inside, (staying, entering) = _inside(len(weights))[None], _into_inside(chain)

    def advance(previous: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        scores, real = current
        sums = jnp.log(jnp.matmul(jnp.exp(previous), weights, precision=_EXACT))
        if chain.constrained:
            # An `I-` tag's two predecessors may both lie far below the best tag, so add them as logs.
            sums = jnp.where(inside, jnp.logaddexp(previous + staying, jnp.roll(previous, 1, axis=1) + entering), sums)
        return _centred(jnp.where(real, sums + scores, previous))

    first, first_shift = _centred(chain.scores[:, 0])
    last, shifts = jax.lax.scan(advance, first, _after_first(chain))
    return jnp.where(chain.mask[:, 0], jax.nn.logsumexp(last, axis=1) + first_shift + shifts.sum(axis=0), 0)


def viterbi(chain: Chain) -> Tags:
    """The best path; `O` on padding."""
    moves = _moves(chain)
    inside, (staying, entering) = _inside(len(moves)), _into_inside(chain)

    def advance(best: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        scores, real = current
        if chain.constrained:
            # Only `O` and `B-` can follow any tag, which halves the work.
            free = (best[:, :, None] + moves[None, :, ~inside]).max(axis=1)[:, (np.arange(len(moves)) + 1) // 2]
            reached = jnp.where(inside[None], jnp.maximum(best + staying, jnp.roll(best, 1, axis=1) + entering), free)
        else:
            reached = (best[:, :, None] + moves[None]).max(axis=1)
        return jnp.where(real, _centred(reached + scores)[0], best), best

    def retreat(tag: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        # Finding the one predecessor that matters is cheaper than keeping all of them on the way out.
        best, real = current
        return jnp.where(real[:, 0], _argmax(best + moves.T[tag]), tag), tag

    scores, real = _after_first(chain)
    last, bests = jax.lax.scan(advance, chain.scores[:, 0], (scores, real))
    first, rest = jax.lax.scan(retreat, _argmax(last), (bests, real), reverse=True)
    return jnp.where(chain.mask, jnp.concatenate([first[None], rest]).T, 0)


def span_factors(chain: Chain, tags: Tags) -> tuple[Scores, Float[Array, "batch word"], Float[Array, "batch word"]]:
    """The probability of each tag at each word, then two probabilities at each word, given its tag in `tags`.

    They are that the next word has its tag in `tags`, and that the next word continues this word's slot.
    A tag's score counts down to `MAX_GAP` below its word's best, so that the sums need no logarithms.
    """
    gaps = chain.scores - chain.scores.max(axis=2, keepdims=True)
    odds = jnp.where(chain.scores > _FORBIDDEN / 2, jnp.exp(jnp.maximum(gaps, -MAX_GAP)), 0)
    weights = jnp.exp(_moves(chain))
    before, after = _sweep(odds, weights, chain.mask, reverse=False), _sweep(odds, weights.T, chain.mask, reverse=True)
    ahead = _shares(odds * after)
    has_next = jnp.pad(chain.mask[:, 1:], ((0, 0), (0, 1)))

    def next_is(wanted: Tags) -> Array:
        reached = weights[tags, wanted] * at_tags(jnp.roll(ahead, -1, axis=1), wanted)
        return jnp.where(has_next, reached / jnp.maximum(at_tags(after, tags), _TINY), 0)

    return _shares(before * ahead), next_is(jnp.roll(tags, -1, axis=1)), next_is(tags + tags % 2)


def at_tags(values: Scores, tags: Tags) -> Float[Array, "batch word"]:
    return jnp.take_along_axis(values, tags[..., None], axis=2, mode="clip")[..., 0]


def _sweep(odds: Scores, weights: Float[Array, "tag tag"], mask: Mask, reverse: bool) -> Scores:
    """The weight of all paths up to each tag, without its own odds, and up to a constant for each word."""

    def advance(reached: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        odds, real = current
        return jnp.where(real, jnp.matmul(_shares(reached * odds), weights, precision=_EXACT), 1), reached

    steps = odds.swapaxes(0, 1), mask.T[..., None]
    return jax.lax.scan(advance, jnp.ones_like(odds[:, 0]), steps, reverse=reverse)[1].swapaxes(0, 1)


def _shares(weights: Float[Array, "... tag"]) -> Float[Array, "... tag"]:
    return weights / jnp.maximum(weights.sum(axis=-1, keepdims=True), _TINY)


def _argmax(scores: Float[Array, "batch tag"]) -> Int[Array, " batch"]:
    """As two plain reductions, which a CPU runs five times as fast as XLA's one."""
    tags = np.arange(scores.shape[1], dtype=np.float32)
    return jnp.where(scores == scores.max(axis=1, keepdims=True), tags[None], tags[-1]).min(axis=1).astype(jnp.int32)


def _into_inside(chain: Chain) -> tuple[Float[Array, "1 tag"], Float[Array, "1 tag"]]:
    """At each `I-` tag, the transitions from itself and from its `B-`."""
    return jnp.diag(chain.transitions)[None], jnp.pad(jnp.diag(chain.transitions, 1), (1, 0))[None]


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
