"""What objectives, the train step and prediction know of a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import jax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

Params = Any
# Arrays with a row for each sentence. Inputs hold "mask" (real words) and "row" (the place in the global batch).
Arrays = Mapping[str, Any]
Losses = dict[str, Float[Array, " batch"]]

# An embedding table at the parameter path (..., NAME, TABLE) is read only at `inputs[NAME]`.
# The train step relies on that to update only the rows of a batch.
TABLE = "table"
# A scalar parameter of this name scales the scores behind confidences. It is fitted on validation data at the end.
SHARPNESS = "sharpness"


class Features(NamedTuple):
    """A vector for each word or word piece, and the index of the word that it belongs to."""

    values: Float[Array, "batch row width"]
    mask: Bool[Array, "batch row"]
    word: Int[Array, "batch row"]

    @classmethod
    def of_words(cls, values: Float[Array, "batch word width"], mask: Bool[Array, "batch word"]) -> Features:
        return cls(values, mask, jax.lax.broadcasted_iota("int32", mask.shape, 1))


class Projected(Features):
    """Features that have been through a model's linear stage, which its `encode` then leaves out."""


class Decoded(NamedTuple):
    """Tag ids: 0 is `O`, and slot k has `B-` at 2k + 1 and `I-` at 2k + 2."""

    tags: Int[Array, "batch word"]
    # At the last word of each span, the probability of that span.
    confidence: Float[Array, "batch word"]
    # Whatever else the model offers: "entropy", "intent", "intent_confidence", "delexicalized", "attention".
    extras: dict[str, Array]


class Seam(Protocol):
    """The four methods of a Linen module that can be trained. It is in training when it is given random keys."""

    def embed(self, inputs: Arrays) -> Features: ...

    def encode(self, features: Features, inputs: Arrays) -> Features:
        """A row for each word."""

    def score(self, encoded: Features, inputs: Arrays, targets: Arrays) -> Losses:
        """Named terms, which add up to each sentence's loss."""

    def decode(self, encoded: Features) -> Decoded: ...


def linear_stage_of(model: Any, features: Features, inputs: Arrays, change: bool = False) -> Features:
    """Applies the affine map with which a model or encoder begins, if it has it as a method `linear_stage`.

    That method returns `Projected`, and `encode` or `__call__` takes those as well as plain features. An objective
    then projects the words once, and each perturbation as a `change`: an addition to the rows in its mask, which is
    zero elsewhere and gets no bias.
    """
    for ancestor in type(model).__mro__:
        if "linear_stage" in vars(ancestor):
            return model.linear_stage(features, inputs, change)
        if vars(ancestor).keys() & {"encode", "__call__"}:
            break  # A subclass's own method may do anything first.
    return features


def rounded_params_of(model: Any, params: Params) -> Params:
    """For prediction. A method `rounded_params` may round weights once, which each call would round anyway."""
    return model.rounded_params(params) if hasattr(model, "rounded_params") else params


def losses_of(model: Seam, features: Features, inputs: Arrays, targets: Arrays) -> Losses:
    return model.score(model.encode(features, inputs), inputs, targets)


def decoded_of(model: Seam, inputs: Arrays) -> Decoded:
    return model.decode(model.encode(model.embed(inputs), inputs))


def sentence_keys(key: PRNGKeyArray, inputs: Arrays) -> PRNGKeyArray:
    """A key for each sentence, which does not depend on how the batch is divided among devices."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, inputs["row"])


def training_rngs(key: PRNGKeyArray, inputs: Arrays) -> dict[str, PRNGKeyArray]:
    """Flax streams: "sentence" is the same on all devices, for `sentence_keys`; "dropout" differs."""
    return {"sentence": key, "dropout": jax.random.fold_in(key, inputs["row"][0])}
