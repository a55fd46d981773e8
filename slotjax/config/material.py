"""What a config adds to the training sentences: listed values, swapped copies, and what a teacher gives."""

import hashlib
import json
import logging
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from slotjax import distillation, saving
from slotjax.config.extension import contents_of
from slotjax.config.teacher import load_teacher
from slotjax.data.augment import Value, ValueSwap, values_by_slot
from slotjax.data.text_files import read_texts, read_values
from slotjax.data.tokenizer import Tokenizer
from slotjax.data.words import KnownWords
from slotjax.records import Corpus, Example

log = logging.getLogger(__name__)

_COPY_SWAP = 0.5
# A listed value that training never meets would keep an untrained vector, which is worse than an unknown word.
_MIN_DRAWS = 2


class Material(NamedTuple):
    listed: dict[str, list[Value]]
    extra: list[Example]
    vectors: tuple[KnownWords, Float[np.ndarray, "word width"]] | None = None


def sentences_in_epoch(config: ConfigDict, corpus: Corpus) -> int:
    """At most, since copies in which nothing changed are left out."""
    copies = 1 + config.train.copies + bool(config.distill.teacher)
    return copies * len(corpus.train) + len(_unlabelled(config))


def checksum_of(config: ConfigDict, corpus: Corpus) -> str:
    """Of the lists, the unlabelled text, the teacher and the extension. Empty without them."""
    teacher = config.distill.teacher and saving.checksum_of(config.distill.teacher)
    sources = [_lists(config, corpus.train), list(_unlabelled(config)), teacher]
    sources += contents_of(config.extension) if config.extension else []
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:16] if any(sources) else ""


def gather(config: ConfigDict, corpus: Corpus, examples: Sequence[Example], tokenizer: Tokenizer) -> Material:
    """`examples` are the training sentences as `tokenizer` splits them."""
    listed = _listed(config, corpus, tokenizer)
    copies: list[Example] = []
    for number in range(config.train.copies):
        swapped = ValueSwap(examples, _COPY_SWAP, listed)(examples, np.random.default_rng(number))
        copies += [copy for copy, example in zip(swapped, examples, strict=True) if copy is not example]
    if not config.distill.teacher:
        return Material(listed, copies)

    teacher = load_teacher(config, corpus)
    texts = distillation.without_held_out(_unlabelled(config), [*corpus.valid, *corpus.test])
    # The user knows better than the teacher what a listed value is.
    kept, relabelled = (copies, examples) if listed else ([], [*examples, *copies])
    log.info("The teacher labels %s sentences.", f"{len(relabelled) + len(texts):,}")
    raw = tokenizer.for_training(distillation.labelled_by(teacher, list(texts), list(texts.values())))
    extra = kept + distillation.labelled_by(teacher, [example.tokens for example in relabelled])
    extra += filter(None, map(tokenizer.as_seen, raw))
    width = config.distill.vector_width
    return Material(listed, extra, distillation.word_vectors(teacher, width) if width else None)


def _unlabelled(config: ConfigDict) -> dict[str, str]:
    return read_texts(config.data.unlabelled, config.data.encoding or None) if config.data.unlabelled else {}


def _lists(config: ConfigDict, examples: Sequence[Example]) -> dict[str, list[str]]:
    data = config.data
    return read_values(data.value_lists, values_by_slot(examples), data.encoding or None) if data.value_lists else {}


def _listed(config: ConfigDict, corpus: Corpus, tokenizer: Tokenizer) -> dict[str, list[Value]]:
    if not (lists := _lists(config, corpus.train)):
        return {}
    own, train, listed = values_by_slot(corpus.train), config.train, dict[str, list[Value]]()
    passes = train.epochs * sentences_in_epoch(config, corpus) / len(corpus.train)
    for slot, texts in lists.items():
        draws = len(own[slot]) * (passes * train.value_swap + train.copies * _COPY_SWAP) / 2
        chosen = random.Random(0).sample(texts, min(len(texts), max(round(draws / _MIN_DRAWS), 1)))
        words = map(tokenizer.tokens, chosen)
        listed[slot] = [tuple(each[at] for at in tokenizer.visible(each)) or tuple(each) for each in words]
        if len(chosen) < len(texts):
            log.warning(
                "%s: training has room for a random %s of the %s listed values. More epochs or sentences use more.",
                *(slot, f"{len(chosen):,}", f"{len(texts):,}"),
            )
    return listed
