"""A frozen BERT as input features, so that it reads each training sentence once and not once an epoch."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from tqdm import tqdm

from slotjax.array_cache import cached_array
from slotjax.data.batching import Columns, Encoded, Ragged, prediction_plans
from slotjax.data.pieces import PieceFeatures
from slotjax.data.words import Sentences
from slotjax.models.bert import BertEncoder, PieceEmbedder
from slotjax.seam import Arrays, Params


@dataclass(frozen=True)
class FrozenFeatures:
    """Gives "layers": the layers' vectors for each word, in float16, for `LayerMix`."""

    pieces: PieceFeatures
    embedder: PieceEmbedder
    encoder: BertEncoder
    weights: Params = field(repr=False, compare=False)
    checksum: int
    # Above 0, neighbouring layers are averaged into at most this many groups, which saves memory and time.
    groups: int = 0
    # A folder in which runs share what they have encoded. It is not saved with a model.
    cache: Path | None = field(default=None, repr=False, compare=False)

    def encode(self, sentences: Sentences) -> Columns:
        if self.cache is None:
            return {"layers": self.states(sentences)}
        values = cached_array(self.cache, json.dumps([repr(self), sentences]), lambda: self.states(sentences).values)
        return {"layers": Ragged.of(values, map(len, sentences))}

    def states(self, sentences: Sentences) -> Ragged:
        encoded, words = Encoded(self.pieces.encode(sentences), {}), [len(sentence) for sentence in sentences]
        layers = Ragged.of(np.empty((sum(words), self._kept, self.embedder.width), np.float16), words)
        plans = list(prediction_plans(encoded.lengths(), costly=True))
        for plan in tqdm(plans, "BERT features", leave=False, delay=5, disable=None):
            states = np.asarray(self._states(encoded.batch(plan).inputs))
            for row, index in enumerate(plan.sentences):
                layers.values[layers.starts[index] : layers.starts[index + 1]] = states[row, : words[index]]
        return layers

    @property
    def _kept(self) -> int:
        return min(self.groups or self.encoder.layers, self.encoder.layers)

    @cached_property
    def _states(self) -> Callable[[Arrays], Float[Array, "batch word layer width"]]:
        @jax.jit
        def states(weights: Params, inputs: Arrays) -> Array:
            features = self.embedder.apply({"params": weights["embedder"]}, inputs)
            every: Any = self.encoder.apply(
                {"params": weights["encoder"]}, features, inputs, True, method="word_states"
            )
            if self.groups:
                every = jnp.stack([group.mean(axis=2) for group in jnp.array_split(every, self._kept, axis=2)], axis=2)
            return every.astype(jnp.float16)

        on_device = jax.device_put({**self.weights, "encoder": self.encoder.rounded_params(self.weights["encoder"])})
        return lambda inputs: states(on_device, inputs)
