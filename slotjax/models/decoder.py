"""The aligned-input attention decoder of Shin, Yoo and Lee 2018 (Eq. 4 to 13), as a head."""

from typing import Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from slotjax.models.confidence import decode_independent
from slotjax.models.layers import Dropout, Linear, cross_entropy, loop_precision, max_pool
from slotjax.models.recurrence import Affine, gru_update, recur
from slotjax.seam import SHARPNESS, Arrays, Decoded, Features, Losses

Ids = Int[Array, "batch word"]
States = Float[Array, "... width"]


class _Memory(NamedTuple):
    """What attention reads at every step."""

    states: Float[Array, "batch word encoded"]
    keys: Float[Array, "batch word width"]
    vector: Float[Array, " width"]
    # 0 on words, and very negative on padding.
    padding: Float[Array, "batch word"]


def _step(affine: Affine, memory: _Memory, state: States, _: None) -> tuple[States, tuple[States, Array]]:
    """Eq. 4 to 7. The previous label and the aligned encoder state arrive as the drive of "context"."""
    width = state.shape[-1]
    from_state = affine("state", state)
    weights = jax.nn.softmax(_energies(from_state[:, :width], memory.keys, memory.vector) + memory.padding)
    context = (weights[..., None] * memory.states).sum(axis=1)
    state = gru_update(affine("context", context), from_state[:, width:], state)
    return state, (state, weights)


@jax.checkpoint
def _energies(query: States, keys: Float[Array, "batch word width"], vector: Array) -> Float[Array, "batch word"]:
    # Recomputed on the way back: keeping it would take words x words x width floats.
    return (jnp.tanh(query[:, None] + keys) * vector[None, None]).sum(axis=-1)


class _Mlp(nn.Module):
    outputs: int
    precision: str = "float32"

    @nn.compact
    def __call__(self, states: States) -> Float[Array, "... outputs"]:
        hidden = jnp.tanh(Linear(states.shape[-1], name="hidden")(states))
        return Linear(self.outputs, self.precision, name="output")(hidden)


class DecoderHead(nn.Module):
    """A GRU that reads the aligned encoder state, an attention context and the previous label.

    `words` above 0 adds delexicalized sentence generation over that many outputs, and `binary` adds binary entity
    classification. `weighting` is the reading of Eq. 13: "fixed" adds the losses, the word loss times `word_weight`;
    "word" also weighs the word loss by
    the probability of no entity; "gated" also weighs the slot loss by the probability of an entity.
    """

    tags: int
    encoded_width: int
    width: int = 128
    words: int = 0
    binary: bool = False
    word_weight: float = 1.0
    weighting: Literal["fixed", "word", "gated"] = "fixed"
    initial_state: Literal["max", "last"] = "max"
    # Whether the previous generated word is an input too (the paper's footnote 2).
    feed_words: bool = False
    label_width: int = 32
    beam: int = 1
    dropout: float = 0.0
    precision: str = "float32"

    def setup(self) -> None:
        gates, init = 3 * self.width, nn.initializers.lecun_normal()
        self.initial = Linear(self.width)
        # Attention keys, then the GRU's gates.
        self.from_encoder = Linear(self.width + gates, self.precision)
        self.state_kernel = self.param("state_kernel", init, (self.width, self.width + gates))
        self.state_bias = self.param("state_bias", nn.initializers.zeros, (self.width + gates,))
        self.context_kernel = self.param("context_kernel", init, (self.encoded_width, gates))
        self.attention_vector = self.param("attention_vector", nn.initializers.normal(self.width**-0.5), (self.width,))
        # The last row of each embedding stands before the first word.
        self.label_embedding = nn.Embed(self.tags + 1, self.label_width)
        self.from_label = Linear(gates)
        if self.feed_words:
            self.word_embedding = nn.Embed(self.words + 1, self.label_width)
            self.from_word = Linear(gates)
        self.sharpness = self.param(SHARPNESS, nn.initializers.ones, ())
        self.state_dropout = Dropout(self.dropout)
        self.slot_mlp = _Mlp(self.tags)
        self.word_mlp = _Mlp(self.words, self.precision)
        self.binary_mlp = _Mlp(2)

    def score(self, encoded: Features, inputs: Arrays, targets: Arrays) -> Losses:
        states, _ = self._forced(encoded, targets["tags"], targets.get("delexicalized"))
        states = self.state_dropout(states, inputs)
        losses = {"slots": cross_entropy(self.slot_mlp(states), targets["tags"])}
        if self.words:
            losses["words"] = self.word_weight * cross_entropy(self.word_mlp(states), targets["delexicalized"])
        if self.binary:
            logits = self.binary_mlp(states)
            losses["binary"] = cross_entropy(logits, jnp.minimum(targets["tags"], 1))
            entity = jax.lax.stop_gradient(jax.nn.softmax(logits)[..., 1])
            if self.weighting != "fixed" and self.words:
                losses["words"] *= 1 - entity
            if self.weighting == "gated":
                losses["slots"] *= entity
        return {name: jnp.where(encoded.mask, loss, 0).sum(axis=1) for name, loss in losses.items()}

    def decode(self, encoded: Features) -> Decoded:
        """Confidences treat each word's distribution, given the chosen labels before it, as independent."""
        # Flax cannot create parameters inside the search's loop.
        zeros = jnp.zeros_like(encoded.word)
        tags, words = (zeros, zeros) if self.is_initializing() else self._search(encoded)
        states, attention = self._forced(encoded, tags, words)
        decoded = decode_independent(
            jax.nn.softmax(self.sharpness * self._tag_log_probabilities(states)), tags, encoded.mask
        )
        extras = {"attention": attention} | ({"delexicalized": self._generated(states)} if self.words else {})
        return decoded._replace(extras=decoded.extras | extras)

    def _start(self, encoded: Features) -> tuple[_Memory, Float[Array, "batch word gates"], States]:
        if self.initial_state == "max":
            summary = max_pool(encoded)
        else:
            forward, backward = jnp.split(encoded.values, 2, axis=-1)
            last = jnp.maximum(encoded.mask.sum(axis=1) - 1, 0)
            summary = jnp.concatenate([forward[jnp.arange(len(last)), last], backward[:, 0]], axis=-1)
        keys, aligned = jnp.split(self.from_encoder(encoded.values), [self.width], axis=-1)
        memory = _Memory(encoded.values, keys, self.attention_vector, jnp.where(encoded.mask, 0.0, -1e9))
        return memory, aligned, jnp.tanh(self.initial(summary))

    def _from_previous(self, tags: Int[Array, "..."], words: Int[Array, "..."]) -> Float[Array, "... gates"]:
        drive = self.from_label(self.label_embedding(tags))
        return drive + self.from_word(self.word_embedding(words)) if self.feed_words else drive

    def _kernels(self) -> dict[str, Array]:
        return {"state": self.state_kernel, "context": self.context_kernel}

    def _forced(
        self, encoded: Features, tags: Ids, words: Ids | None
    ) -> tuple[States, Float[Array, "batch word word"]]:
        """The states and attention weights along the given labels."""
        memory, aligned, state = self._start(encoded)
        previous = _shifted(tags, self.tags), _shifted(tags if words is None else words, self.words)
        drives = {
            "context": (aligned + self._from_previous(*previous)).swapaxes(0, 1),
            "state": jnp.broadcast_to(self.state_bias, (*tags.T.shape, len(self.state_bias))),
        }
        states, attention = recur(
            _step, loop_precision(self, self.precision), self._kernels(), drives, memory, state, None
        )
        return states.swapaxes(0, 1), attention.swapaxes(0, 1)

    def _tag_log_probabilities(self, states: States) -> Float[Array, "... tag"]:
        logits = self.slot_mlp(states)
        if self.weighting != "gated":
            return jax.nn.log_softmax(logits)
        # The gated slot head hardly saw `O`, so the binary head decides that.
        entity = jax.nn.log_softmax(self.binary_mlp(states))
        return jnp.concatenate([entity[..., :1], entity[..., 1:] + jax.nn.log_softmax(logits[..., 1:])], axis=-1)

    def _generated(self, states: States) -> Int[Array, "..."]:
        return self.word_mlp(states).argmax(axis=-1)

    def _search(self, encoded: Features) -> tuple[Ids, Ids]:
        """Beam search, which is greedy with a beam of 1. A sentence's hypotheses are adjacent rows."""
        sentences, beam, kernels = len(encoded.mask), self.beam, self._kernels()
        repeated = jax.tree.map(lambda array: jnp.repeat(array, beam, axis=0), encoded)
        memory, aligned, state = self._start(repeated)
        first_rows = jnp.arange(sentences) * beam

        def advance(carry: tuple[Array, ...], current: tuple[Array, Bool[Array, " row"]]) -> tuple[tuple, tuple]:
            state, tags, words, totals = carry
            drives = {"context": current[0] + self._from_previous(tags, words), "state": self.state_bias[None]}
            state, _ = _step(lambda name, operand: operand @ kernels[name] + drives[name], memory, state, None)
            # Past the end, each hypothesis has one free continuation.
            finished = jnp.where(jnp.arange(self.tags) == 0, 0, -1e9)[None]
            steps = jnp.where(current[1][:, None], self._tag_log_probabilities(state), finished)
            totals, best = jax.lax.top_k((totals[:, None] + steps).reshape(sentences, -1), beam)
            parents, tags = (first_rows[:, None] + best // self.tags).reshape(-1), (best % self.tags).reshape(-1)
            words = self._generated(state[parents]) if self.feed_words else words
            return (state[parents], tags, words, totals.reshape(-1)), (parents, tags, words)

        def retreat(rows: Array, current: tuple[Array, ...]) -> tuple[Array, tuple[Array, Array]]:
            parents, tags, words = current
            return parents[rows], (tags[rows], words[rows])

        rows = jnp.arange(sentences * beam)
        carry = state, jnp.full_like(rows, self.tags), jnp.full_like(rows, self.words), jnp.where(rows % beam, -1e9, 0)
        history = jax.lax.scan(advance, carry, (aligned.swapaxes(0, 1), repeated.mask.T))[1]
        tags, words = jax.lax.scan(retreat, first_rows, history, reverse=True)[1]
        return tags.T, words.T


def _shifted(ids: Ids, start: int) -> Ids:
    return jnp.pad(ids[:, :-1], ((0, 0), (1, 0)), constant_values=start)
