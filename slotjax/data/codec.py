"""Everything that is fitted on the training sentences and stands between text and a model's arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from slotjax.data.batching import Columns, Encoded, Ragged
from slotjax.data.delexicalizer import Delexicalizer
from slotjax.data.labels import Labels
from slotjax.data.open_slots import find_open_slots
from slotjax.data.tokenizer import Tokenizer
from slotjax.data.words import Sentences, WordFeatures
from slotjax.records import Example


class InputFeatures(Protocol):
    def encode(self, sentences: Sentences) -> Columns: ...


@dataclass(frozen=True)
class JoinedFeatures:
    """The inputs of both parts, for a `JoinedEmbedder`."""

    first: InputFeatures
    second: InputFeatures

    def encode(self, sentences: Sentences) -> Columns:
        return self.first.encode(sentences) | self.second.encode(sentences)


def part_of[T](features: InputFeatures, kind: type[T]) -> T | None:
    """The features of this class, alone or joined with others."""
    if isinstance(features, JoinedFeatures):
        return part_of(features.first, kind) or part_of(features.second, kind)
    return features if isinstance(features, kind) else None


@dataclass(frozen=True)
class Codec:
    tokenizer: Tokenizer
    features: InputFeatures
    labels: Labels
    delexicalizer: Delexicalizer | None = None

    @classmethod
    def fit(cls, examples: Sequence[Example], open_slots: Iterable[str] | None = None) -> Codec:
        """A tokenizer, a word vocabulary and labels with their default settings. It finds open slots if given None."""
        open_slots = find_open_slots(examples) if open_slots is None else open_slots
        return cls(Tokenizer.fit(examples), WordFeatures.fit(examples), Labels.fit(examples, open_slots))

    def encode(self, examples: Sequence[Example]) -> Encoded:
        """Inputs and targets, for training."""
        inputs = self.encode_words([example.tokens for example in examples]).inputs
        return Encoded(inputs, self.labels.encode(examples))

    def encode_words(self, sentences: Sentences) -> Encoded:
        """Inputs alone, for prediction."""
        lengths = [len(words) for words in sentences]
        return Encoded({**self.features.encode(sentences), "mask": Ragged.of(np.ones(sum(lengths), bool), lengths)}, {})
