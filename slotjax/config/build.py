"""A config and a corpus to a recipe."""

import itertools
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jax
import numpy as np
from ml_collections import ConfigDict

from slotjax.config.extension import extended
from slotjax.config.material import Material, checksum_of, gather, sentences_in_epoch
from slotjax.config.networks import build_initializer, build_model
from slotjax.config.optimizers import build_optimizer
from slotjax.config.schema import validate
from slotjax.data.augment import ValueSwap
from slotjax.data.codec import Codec, InputFeatures, JoinedFeatures
from slotjax.data.delexicalizer import Delexicalizer
from slotjax.data.labels import Labels
from slotjax.data.open_slots import find_open_slots
from slotjax.data.tokenizer import Tokenizer
from slotjax.data.words import WordFeatures
from slotjax.errors import SlotjaxError
from slotjax.files import PathLike, given_path, is_local
from slotjax.objectives import FGV, Objective, Plain, RandomNoise
from slotjax.recipe import Recipe
from slotjax.records import Corpus, Example

if TYPE_CHECKING:
    from slotjax.pretrained import Bert

log = logging.getLogger(__name__)

_AFFIX_ROWS = 2**15
_MAX_UNKNOWN = 0.1
# Fewer validation sentences pick an epoch by chance, often one from before the learning rate has decayed.
_ENOUGH_TO_CHOOSE = 300
# For fewer training sentences than the first number.
_BATCH_SIZES = ((2000, 16), (4000, 32), (200_000, 64), (math.inf, 128))


def build_recipe(config: ConfigDict, corpus: Corpus, *, bert_cache: PathLike | None = None) -> Recipe:
    """Fits everything on the training split. Settings left to the data are filled into `config`.

    Recipes with the same local folder as `bert_cache` share a frozen BERT's vectors for the same sentences.
    """
    if bert_cache is not None and not is_local(bert_cache):
        raise SlotjaxError(f"The BERT cache is mapped into memory, so it needs a local folder, not {bert_cache}.")
    validate(config)
    fill_in(config, corpus, jax.device_count(), jax.default_backend())
    bert = None
    if config.bert.name:
        from slotjax.pretrained import load_bert  # The hub's client is slow to import.

        dropout = 0.0 if config.bert.frozen else config.model.dropout
        bert = load_bert(config.bert.name, dropout=dropout, precision=config.model.precision, piece=config.bert.piece)

    tokenizer = Tokenizer.fit(corpus.train)
    examples = tokenizer.for_training(corpus.train)
    material = gather(config, corpus, examples, tokenizer)
    delexicalizer, copies = _delexicalizer(config, examples)
    cache = None if bert_cache is None else Path(given_path(bert_cache))
    features = _features(config, [*examples, *copies], material, bert, cache)
    copies += material.extra
    codec = Codec(tokenizer, features, _labels(config, examples), delexicalizer)
    train, vectors = config.train, material.vectors[1] if material.vectors else None
    recipe = Recipe(
        model=build_model(config, codec, bert, vectors),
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
        keep_last=train.schedule == "cosine" and not train.patience and len(corpus.valid) < _ENOUGH_TO_CHOOSE,
        span_floor=train.span_floor,
        sparse_rows=train.sparse_rows,
        average=train.average,
        word_dropout=config.words.dropout,
        extra_examples=copies,
        augment=ValueSwap(examples, train.value_swap, material.listed) if train.value_swap else None,
        initialize=build_initializer(config, bert, vectors),
        listed_values=material.listed,
        material_checksum=checksum_of(config, corpus),
    )
    return extended(recipe, config.extension) if config.extension else recipe


def fill_in(config: ConfigDict, corpus: Corpus, devices: int = 1, backend: str = "cpu") -> None:
    """Chooses the settings that were left to the data and the hardware."""
    if config.distill.vector_width and not config.distill.teacher:
        raise SlotjaxError(
            "This config learns from a teacher. Train one with --config=pretrained, and give --teacher=DIR."
        )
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

    if config.data.value_lists and not (config.train.value_swap or config.train.copies):
        config.train.copies = 1

    # Small data needs many passes, and large data few passes in large batches.
    sentences = sentences_in_epoch(config, corpus)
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


def _features(
    config: ConfigDict, examples: Sequence[Example], material: Material, bert: Bert | None, cache: Path | None
) -> InputFeatures:
    pretrained: InputFeatures | None = material.vectors[0] if material.vectors else None
    if bert is not None:
        _warn_of_unknown_words(config.bert.name, bert, examples)
        pretrained = bert.frozen(config.bert.groups, cache) if config.bert.frozen else bert.features
        if not (config.bert.frozen and config.bert.words):
            return pretrained
    words, listed = config.words, material.listed.values() if config.train.value_swap else ()
    own = WordFeatures.fit(
        examples,
        min_count=words.min_count,
        fold_digits=words.fold_digits,
        unknown_rows=words.unknown_rows,
        affix_rows=_AFFIX_ROWS if words.affix_width else 0,
        more_words=itertools.chain(*(example.tokens for example in material.extra), *itertools.chain(*listed)),
    )
    return own if pretrained is None else JoinedFeatures(own, pretrained)


def _warn_of_unknown_words(name: str, bert: Bert, examples: Sequence[Example]) -> None:
    if (share := bert.features.unknown_share([example.tokens for example in examples])) > _MAX_UNKNOWN:
        log.warning("%s does not know %.0f%% of the words. Try --config=pretrained:multilingual.", name, 100 * share)


def _labels(config: ConfigDict, examples: Sequence[Example]) -> Labels:
    labels = Labels.fit(examples, config.data.open_slots, intents=config.model.intents)
    return labels.with_context_words(examples, config.words.min_count) if config.decoder.generate else labels


def _objective(config: ConfigDict) -> Objective:
    settings = config.objective
    if settings.name == "plain":
        return Plain()
    return (FGV if settings.name == "fgv" else RandomNoise)(
        settings.epsilon, settings.alpha, settings.slots, settings.norm
    )
