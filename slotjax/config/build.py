"""A config and a corpus to a recipe."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict

from slotjax.config.optimizers import build_optimizer
from slotjax.config.schema import validate
from slotjax.data.augment import ValueSwap
from slotjax.data.codec import Codec
from slotjax.data.delexicalizer import Delexicalizer
from slotjax.data.labels import Labels
from slotjax.data.open_slots import find_open_slots
from slotjax.data.tokenizer import Tokenizer
from slotjax.data.words import WordFeatures
from slotjax.errors import SlotjaxError
from slotjax.models.decoder import DecoderHead
from slotjax.models.embedders import EncodedEmbedder, LayerMix, WordEmbedder
from slotjax.models.encoders import BiGRU, BiLSTM, ContextWindow
from slotjax.models.heads import CrfHead, IntentHead, SoftmaxHead
from slotjax.models.tagger import Tagger
from slotjax.objectives import FGV, Objective, Plain, RandomNoise
from slotjax.recipe import Recipe
from slotjax.records import Corpus, Example
from slotjax.seam import Params

if TYPE_CHECKING:
    from slotjax.pretrained import Bert

log = logging.getLogger(__name__)

_AFFIX_ROWS = 2**15
# For fewer training sentences than the first number.
_BATCH_SIZES = ((2000, 16), (10_000, 32), (200_000, 64), (math.inf, 128))
# The extra BiLSTM before the perturbation in Table 5 of Yan et al.
_SPACE_WIDTH = 512


def build_recipe(config: ConfigDict, corpus: Corpus) -> Recipe:
    """Fits everything on the training split. Settings left to the data are filled into `config`."""
    validate(config)
    fill_in(config, corpus, jax.device_count(), jax.default_backend())
    bert = None
    if config.bert.name:
        from slotjax.pretrained import load_bert  # The hub's client is slow to import.

        dropout = 0.0 if config.bert.frozen else config.model.dropout
        bert = load_bert(config.bert.name, dropout=dropout, precision=config.model.precision)

    tokenizer = Tokenizer.fit(corpus.train)
    examples = tokenizer.for_training(corpus.train)
    delexicalizer, copies = _delexicalizer(config, examples)
    features = _word_features(config, [*examples, *copies]) if bert is None else bert.features
    codec = Codec(
        tokenizer, bert.frozen() if bert and config.bert.frozen else features, _labels(config, examples), delexicalizer
    )
    train = config.train
    return Recipe(
        model=_model(config, codec, bert),
        codec=codec,
        objective=_objective(config),
        optimizer=build_optimizer(train, train.epochs * math.ceil((len(examples) + len(copies)) / train.batch_size)),
        epochs=train.epochs,
        batch_size=train.batch_size,
        buckets=train.buckets,
        steps_per_call=train.steps_per_call,
        seed=config.seed,
        select=train.select,
        patience=train.patience or None,
        sparse_rows=train.sparse_rows,
        average=train.average,
        word_dropout=config.words.dropout,
        extra_examples=copies,
        augment=ValueSwap(examples, train.value_swap) if train.value_swap else None,
        initialize=_initializer(config, bert),
    )


def fill_in(config: ConfigDict, corpus: Corpus, devices: int = 1, backend: str = "cpu") -> None:
    """Chooses the settings that were left to the data and the hardware."""
    if config.data.open_slots is None:
        named = corpus.open_slots
        config.data.open_slots = tuple(find_open_slots(corpus.train) if named is None else named)
        log.info("Open-vocabulary slots: %s.", ", ".join(config.data.open_slots) or "none")
    needs_open = {
        "objective.slots=all": config.objective.name != "plain" and config.objective.slots == "open",
        "train.select=f1": config.train.select == "f1_ov",
        "delex.method=none": config.delex.method != "none",
    }
    if not config.data.open_slots and any(needs_open.values()):
        remedies = " and ".join(remedy for remedy, needed in needs_open.items() if needed)
        raise SlotjaxError(f"This config needs open-vocabulary slots. Name them in data.open_slots, or use {remedies}.")

    # Small data needs many passes, and large data few passes in large batches.
    sentences = len(corpus.train)
    if config.train.batch_size is None:
        config.train.batch_size = max(next(size for below, size in _BATCH_SIZES if sentences < below), devices)
    if config.train.steps_per_call is None:
        config.train.steps_per_call = 1 if backend == "cpu" else 8
    if config.train.epochs is None:
        config.train.epochs = max(round(config.train.effort * min(1700 / math.sqrt(sentences), 60)), 2)


def _delexicalizer(config: ConfigDict, examples: Sequence[Example]) -> tuple[Delexicalizer | None, list[Example]]:
    delex = config.delex
    if delex.method == "none":
        return None, []
    delexicalizer = Delexicalizer.fit(examples, config.data.open_slots, delex.method == "iterative", delex.threshold)
    return delexicalizer, delexicalizer.copies(examples, delex.rate, np.random.default_rng(0))


def _word_features(config: ConfigDict, examples: Sequence[Example]) -> WordFeatures:
    words = config.words
    return WordFeatures.fit(
        examples,
        min_count=words.min_count,
        fold_digits=words.fold_digits,
        unknown_rows=words.unknown_rows,
        affix_rows=_AFFIX_ROWS if words.affix_width else 0,
    )


def _labels(config: ConfigDict, examples: Sequence[Example]) -> Labels:
    labels = Labels.fit(examples, config.data.open_slots, intents=config.model.intents)
    return labels.with_context_words(examples, config.words.min_count) if config.decoder.generate else labels


def _model(config: ConfigDict, codec: Codec, bert: "Bert | None") -> Tagger:
    model, words, labels = config.model, config.words, codec.labels
    intent_head = IntentHead(len(labels.intents)) if labels.intents else None
    if bert is not None and not config.bert.frozen:
        return Tagger(bert.embedder, bert.encoder, _head(config, labels, bert.embedder.width), intent_head)

    embedder: nn.Module = LayerMix()
    if isinstance(features := codec.features, WordFeatures):
        embedder = WordEmbedder(
            features.size, words.width, features.affix_rows, words.affix_width, words.init_std or None
        )
    if config.objective.space == "encoder":
        embedder = EncodedEmbedder(embedder, BiLSTM(_SPACE_WIDTH, model.dropout, model.precision))
    encoder: nn.Module = {"bilstm": BiLSTM, "bigru": BiGRU}[model.encoder](model.width, model.dropout, model.precision)
    if model.window > 1:
        encoder = ContextWindow(encoder, model.window)
    return Tagger(embedder, encoder, _head(config, labels, 2 * model.width), intent_head)


def _head(config: ConfigDict, labels: Labels, encoded_width: int) -> nn.Module:
    model, decoder, tags = config.model, config.decoder, len(labels.tags)
    if model.head == "softmax":
        return SoftmaxHead(tags)
    if model.head == "crf":
        return CrfHead(tags, model.constrain_training)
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


def _objective(config: ConfigDict) -> Objective:
    settings = config.objective
    if settings.name == "plain":
        return Plain()
    return (FGV if settings.name == "fgv" else RandomNoise)(
        settings.epsilon, settings.alpha, settings.slots, settings.norm
    )


def _initializer(config: ConfigDict, bert: "Bert | None") -> Callable[[Params, int], Params]:
    def initialize(params: Params, seed: int) -> Params:
        if std := config.model.init_std:
            rng = np.random.default_rng(seed)
            params = jax.tree.map(lambda leaf: rng.normal(0, std, leaf.shape).astype(np.float32), params)
        return params if bert is None or config.bert.frozen else {**params, **bert.params}

    return initialize
