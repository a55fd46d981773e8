"""A frozen BERT as input features, so that it reads each training sentence once and not once an epoch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from tqdm import tqdm

from slotjax.data.batching import Columns, Encoded, Ragged, prediction_plans
from slotjax.data.pieces import PieceFeatures
from slotjax.data.words import Sentences
from slotjax.models.bert import BertEncoder, PieceEmbedder
from slotjax.seam import Arrays, Params


@dataclass(frozen=True)
class FrozenFeatures:
    """Gives "layers": every layer's vector for each word, in float16, for `LayerMix`."""

    pieces: PieceFeatures
    embedder: PieceEmbedder
    encoder: BertEncoder
    weights: Params = field(repr=False, compare=False)
    checksum: int

    def encode(self, sentences: Sentences) -> Columns:
        encoded, words = Encoded(self.pieces.encode(sentences), {}), [len(sentence) for sentence in sentences]
        layers = Ragged.of(np.empty((sum(words), self.encoder.layers, self.embedder.width), np.float16), words)
        for plan in tqdm(list(prediction_plans(encoded.lengths(), costly=True)), "BERT features", leave=False, delay=5):
            states = np.asarray(self._states(encoded.batch(plan).inputs))
            for row, index in enumerate(plan.sentences):
                layers.values[layers.starts[index] : layers.starts[index + 1]] = states[row, : words[index]]
        return {"layers": layers}

    @cached_property
    def _states(self) -> Callable[[Arrays], Float[Array, "batch word layer width"]]:
        @jax.jit
        def states(weights: Params, inputs: Arrays) -> Array:
            features = self.embedder.apply({"params": weights["embedder"]}, inputs)
            every = self.encoder.apply({"params": weights["encoder"]}, features, inputs, True, method="word_states")
            return jnp.asarray(every, jnp.float16)

        on_device = jax.device_put(self.weights)
        return lambda inputs: states(on_device, inputs)
