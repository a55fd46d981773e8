"""The `model`, `words` and `decoder` settings to a tagger and its first parameters."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from slotjax.data.codec import Codec, InputFeatures, JoinedFeatures
from slotjax.data.labels import Labels
from slotjax.data.words import KnownWords, WordFeatures
from slotjax.models.decoder import DecoderHead
from slotjax.models.embedders import EncodedEmbedder, FixedVectors, JoinedEmbedder, LayerMix, Narrowed, WordEmbedder
from slotjax.models.encoders import BiGRU, BiLSTM, ContextWindow
from slotjax.models.heads import CrfHead, IntentHead, SoftmaxHead
from slotjax.models.tagger import Tagger
from slotjax.seam import Params

if TYPE_CHECKING:
    from slotjax.pretrained import Bert

Vectors = Float[np.ndarray, "word width"]

# The extra BiLSTM before the perturbation in Table 5 of Yan et al.
_SPACE_WIDTH = 512


def build_model(config: ConfigDict, codec: Codec, bert: Bert | None, vectors: Vectors | None) -> Tagger:
    model, labels = config.model, codec.labels
    intent_head = IntentHead(len(labels.intents)) if labels.intents else None
    if bert is not None and not config.bert.frozen:
        return Tagger(bert.embedder, bert.encoder, _head(config, labels, bert.embedder.width), intent_head)

    embedder = _embedder(config, codec.features, vectors)
    if config.objective.space == "encoder":
        embedder = EncodedEmbedder(embedder, BiLSTM(_SPACE_WIDTH, model.dropout, model.precision))
    encoder: nn.Module = {"bilstm": BiLSTM, "bigru": BiGRU}[model.encoder](model.width, model.dropout, model.precision)
    if model.window > 1:
        encoder = ContextWindow(encoder, model.window)
    return Tagger(embedder, encoder, _head(config, labels, 2 * model.width), intent_head)


def build_initializer(
    config: ConfigDict, bert: Bert | None, vectors: Vectors | None
) -> Callable[[Params, int], Params]:
    def with_vectors(path: jax.tree_util.KeyPath, leaf: np.ndarray) -> np.ndarray:
        known = jax.tree_util.keystr(path, simple=True, separator="/").endswith("known/table")
        return config.words.pretrained_norm * vectors if known else leaf

    def initialize(params: Params, seed: int) -> Params:
        if std := config.model.init_std:
            rng = np.random.default_rng(seed)
            params = jax.tree.map(lambda leaf: rng.normal(0, std, leaf.shape).astype(np.float32), params)
        params = jax.tree.map_with_path(with_vectors, params)
        return params if bert is None or config.bert.frozen else {**params, **bert.params}

    return initialize


def _embedder(config: ConfigDict, features: InputFeatures, vectors: Vectors | None) -> nn.Module:
    words = config.words
    if isinstance(features, JoinedFeatures):
        return JoinedEmbedder(_embedder(config, features.first, vectors), _embedder(config, features.second, vectors))
    if isinstance(features, WordFeatures):
        return WordEmbedder(features.size, words.width, features.affix_rows, words.affix_width, words.init_std or None)
    if isinstance(features, KnownWords) and vectors is not None:
        return FixedVectors(len(vectors), vectors.shape[1])
    if config.bert.width:
        return Narrowed(
            LayerMix(), config.bert.width, words.pretrained_norm, config.model.dropout, config.model.precision
        )
    return LayerMix()


def _head(config: ConfigDict, labels: Labels, encoded_width: int) -> nn.Module:
    model, decoder, tags = config.model, config.decoder, len(labels.tags)
    if model.head == "softmax":
        return SoftmaxHead(tags)
    if model.head == "crf":
        return CrfHead(tags, model.constrain_training, model.margin)
    return DecoderHead(
        tags=tags,
        encoded_width=encoded_width,
        width=model.width,
        words=len(labels.delexicalized_words) if decoder.generate else 0,
        binary=decoder.binary,
        word_weight=decoder.word_weight,
        weighting=decoder.weighting,
        initial_state=decoder.initial_state,
        feed_words=decoder.feed_words,
        beam=decoder.beam,
        dropout=model.dropout,
        precision=model.precision,
    )
