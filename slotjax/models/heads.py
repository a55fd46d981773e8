"""Heads that score and decode tags or intents from encoded words."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from slotjax.models import crf
from slotjax.models.confidence import decode_independent, decode_markov
from slotjax.models.layers import Linear, cross_entropy, max_pool
from slotjax.seam import SHARPNESS, Arrays, Decoded, Features, Losses


class SoftmaxHead(nn.Module):
    """Tags each word on its own."""

    tags: int

    def setup(self) -> None:
        self.output = Linear(self.tags)
        self.sharpness = self.param(SHARPNESS, nn.initializers.ones, ())

    def score(self, encoded: Features, inputs: Arrays, targets: Arrays) -> Losses:
        losses = cross_entropy(self.output(encoded.values), targets["tags"])
        return {"slots": jnp.where(encoded.mask, losses, 0).sum(axis=1)}

    def decode(self, encoded: Features) -> Decoded:
        logits = self.output(encoded.values)
        return decode_independent(jax.nn.softmax(self.sharpness * logits), logits.argmax(axis=-1), encoded.mask)


class CrfHead(nn.Module):
    """A CRF with start and end scores. Decoding always forbids illegal BIO moves; training does on request."""

    tags: int
    constrain_training: bool = False
    # In training, each wrong tag of a path adds this to its score (softmax-margin), so the right path must win by more.
    margin: float = 0.0

    def setup(self) -> None:
        self.output = Linear(self.tags)
        self.sharpness = self.param(SHARPNESS, nn.initializers.ones, ())
        self.transitions = self.param("transitions", nn.initializers.zeros, (self.tags, self.tags))
        self.start = self.param("start", nn.initializers.zeros, (self.tags,))
        self.end = self.param("end", nn.initializers.zeros, (self.tags,))

    def score(self, encoded: Features, inputs: Arrays, targets: Arrays) -> Losses:
        chain = self._chain(encoded, self.constrain_training)
        wrong = targets["tags"][..., None] != jnp.arange(self.tags)[None, None]
        rivals = chain._replace(scores=chain.scores + self.margin * wrong) if self.margin else chain
        return {"slots": crf.log_partition(rivals) - crf.path_score(chain, targets["tags"])}

    def decode(self, encoded: Features) -> Decoded:
        chain = self._chain(encoded, constrained=True)
        tags = crf.viterbi(chain)
        softened = chain._replace(scores=self.sharpness * chain.scores, transitions=self.sharpness * chain.transitions)
        marginals, next_as_tagged, next_inside = crf.span_factors(softened, tags)
        return decode_markov(marginals, tags, next_as_tagged, next_inside)

    def _chain(self, encoded: Features, constrained: bool) -> crf.Chain:
        scores = self.output(encoded.values)
        return crf.chain(scores, self.transitions, self.start, self.end, encoded.mask, constrained=constrained)


class IntentHead(nn.Module):
    """Classifies the sentence from its max-pooled words."""

    intents: int

    @nn.compact
    def __call__(self, encoded: Features) -> Float[Array, "batch intent"]:
        return Linear(self.intents, name="output")(max_pool(encoded))

    def score(self, encoded: Features, targets: Arrays) -> Losses:
        """A sentence without an intent has the target -1, and costs nothing."""
        return {"intent": jnp.where(targets["intent"] >= 0, cross_entropy(self(encoded), targets["intent"]), 0)}

    def decode(self, encoded: Features) -> dict[str, Array]:
        probabilities = jax.nn.softmax(self(encoded))
        return {"intent": probabilities.argmax(axis=-1), "intent_confidence": probabilities.max(axis=-1)}
