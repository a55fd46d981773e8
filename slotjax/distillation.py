"""What a small tagger takes from a teacher: its labels for more sentences, and a vector for each word it knows."""

import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from slotjax.data.codec import part_of
from slotjax.data.sentences import Input, SentenceTooLong
from slotjax.data.words import KnownWords, normal_form
from slotjax.errors import SlotjaxError
from slotjax.frozen import FrozenFeatures
from slotjax.predictor import Predictor
from slotjax.records import Example

log = logging.getLogger(__name__)

# With 96 numbers for each, they take 9 MB.
_MAX_WORDS = 24_000


def labelled_by(teacher: Predictor, texts: Sequence[Input], origins: Sequence[str] = ()) -> list[Example]:
    """The texts with the teacher's tags and intents. `origins` name them in an error."""
    records = tqdm(teacher.stream(texts), "Teacher", len(texts), leave=False, delay=5, disable=None)
    try:
        return [
            Example(record["text"], record["tokens"], record["tags"], record["intent"], not isinstance(text, str))
            for text, record in zip(texts, records, strict=True)
        ]
    except SentenceTooLong as error:
        raise SlotjaxError(f"{origins[error.index] if origins else error.index + 1}: {error}") from error


def check_slots(teacher: Predictor, slots: Collection[str], name: str) -> None:
    """A teacher would mark a slot that it lacks as no slot at all."""
    if different := sorted(set(teacher.codec.labels.slots) ^ set(slots)):
        raise SlotjaxError(
            f"{name}: the teacher and the training data differ in the slots {', '.join(different)}. "
            "Train the teacher on the same data, with the same validation split."
        )


def without_held_out(texts: Mapping[str, str], held_out: Sequence[Example]) -> dict[str, str]:
    """Training on the validation or test sentences would flatter their scores, even without their labels."""

    def key(text: str) -> str:
        return "".join(filter(str.isalnum, normal_form(text)))

    keys = {key(example.text) for example in held_out}
    kept = {text: origin for text, origin in texts.items() if key(text) not in keys}
    if len(kept) < len(texts):
        log.warning("Left out %d unlabelled sentences that are validation or test sentences.", len(texts) - len(kept))
    return kept


def word_vectors(teacher: Predictor, width: int) -> tuple[KnownWords, Float[np.ndarray, "word width"]] | None:
    """The whole words of a teacher's frozen BERT, each read alone and reduced to its principal components.

    The vectors have a mean squared norm of 1. Row 0, for other words, is zero.
    """
    bert = part_of(teacher.codec.features, FrozenFeatures)
    if bert is None:
        log.info("The teacher has no frozen BERT, so it gives labels and no word vectors.")
        return None
    words = {normal_form(word): word for word in reversed(bert.pieces.whole_words()[:_MAX_WORDS])}
    states = dataclasses.replace(bert, groups=1).states([[word] for word in words.values()]).values[:, 0]
    centred = states - states.mean(axis=0, dtype=np.float32)
    _, directions = np.linalg.eigh(centred.T @ centred)
    vectors = centred @ directions[:, ::-1][:, :width]
    vectors /= np.sqrt(np.square(vectors).sum(axis=1).mean())
    return KnownWords(list(words)), np.pad(vectors, ((1, 0), (0, 0)))
