"""Whatever `--data` names, as a corpus with splits."""

import dataclasses
import logging
import random
from collections.abc import Sequence

from slotjax import datasets
from slotjax.buckets import reaching
from slotjax.data.formats.source import ReadOptions
from slotjax.data.reading import read_examples
from slotjax.errors import SlotjaxError
from slotjax.files import PathLike, given_path
from slotjax.records import Corpus, Example
from slotjax.tags import OUTSIDE

log = logging.getLogger(__name__)

# More than this many validation sentences cost time and add no certainty that matters.
_MAX_DRAWN = 5000


def load_corpus(
    data: PathLike, valid: PathLike | None = None, test: PathLike | None = None, options: ReadOptions | None = None
) -> Corpus:
    """`data` is a file, a folder or a built-in dataset's name. Sentences in no named split are for training."""
    corpus = _corpus(data, options, [path for path in (valid, test) if path is not None])
    for split, path in (("valid", valid), ("test", test)):
        if path is not None:
            corpus = dataclasses.replace(corpus, **{split: load_split(path, split, options)})  # type: ignore[arg-type]
    return corpus


def load_split(data: PathLike, split: str, options: ReadOptions | None = None) -> Sequence[Example]:
    """The named split of `data`, or all of it if it is in one piece."""
    splits = _corpus(data, options).splits()
    if len(splits) > 1 and split not in splits:
        raise SlotjaxError(f"{data} has no {split} split, only {' and '.join(splits)}. Give the file that you mean.")
    if len(splits) == 1:
        return next(iter(splits.values()))
    log.info("%s has several splits. This takes its %s split.", data, split)
    return splits[split]


def check_trainable(corpus: Corpus, name: str) -> None:
    if not corpus.train:
        splits = " and ".join(corpus.splits())
        raise SlotjaxError(f"{name} has no training split, only {splits}. Give one file as --data.")
    if all(tag == OUTSIDE for example in corpus.train for tag in example.tags):
        origin = corpus.train[0].origin
        raise SlotjaxError(f"{origin}: no training sentence has a slot. Label some, or give --tags-field.")


def with_validation(corpus: Corpus, share: float = 0.1, seed: int = 0) -> Corpus:
    """Draws a missing validation split from the training sentences. Copies of a sentence stay on one side."""
    if corpus.valid:
        return corpus
    texts = list(dict.fromkeys(example.folded_text() for example in corpus.train))
    if len(texts) < 2:
        raise SlotjaxError("Training needs at least two different sentences, and does well from about 200.")
    drawn = set(random.Random(seed).sample(texts, min(max(round(share * len(texts)), 1), _MAX_DRAWN)))
    train, valid = ([each for each in corpus.train if (each.folded_text() in drawn) == side] for side in (False, True))
    log.info(
        "No validation split: drew %d of the %d training sentences with seed %d.", len(valid), len(corpus.train), seed
    )
    return dataclasses.replace(corpus, train=train, valid=valid)


def sampled(corpus: Corpus, sentences: int) -> Corpus:
    """With that many of its training sentences, or all for 0. A larger sample holds each smaller one."""
    if not 0 < sentences < len(corpus.train):
        return corpus
    order = random.Random(0).sample(range(len(corpus.train)), len(corpus.train))
    return dataclasses.replace(corpus, train=[corpus.train[index] for index in sorted(order[:sentences])])


def _corpus(data: PathLike, options: ReadOptions | None, apart: Sequence[PathLike] = ()) -> Corpus:
    with reaching(data):
        exists = given_path(data).exists()
    if not exists:
        if data in datasets.NAMES:
            return datasets.load_dataset(str(data))
        raise SlotjaxError(f"{data}: no such file or folder. The built-in datasets are {', '.join(datasets.NAMES)}.")
    splits: dict[str, list[Example]] = {"train": [], "valid": [], "test": []}
    for example in read_examples(data, options, apart):
        splits[example.split or "train"].append(example)
    filled = [examples for examples in splits.values() if examples]
    return Corpus(filled[0]) if len(filled) == 1 else Corpus(splits["train"], splits["valid"], splits["test"])
