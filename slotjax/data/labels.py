"""Slots, intents and delexicalized words to target ids."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slotjax.data.batching import Columns, Ragged
from slotjax.data.words import normal_form
from slotjax.errors import SlotjaxError, suggest
from slotjax.records import Example
from slotjax.tags import OUTSIDE

UNKNOWN_WORD = "<unk>"


@dataclass(frozen=True)
class Labels:
    """Gives the targets "tags" and "open", and "intent" and "delexicalized" where it has those vocabularies."""

    slots: Sequence[str]
    open_slots: Sequence[str] = ()
    intents: Sequence[str] = ()
    # The words that a delexicalized sentence keeps.
    context_words: Sequence[str] = ()

    @classmethod
    def fit(cls, examples: Sequence[Example], open_slots: Iterable[str] = (), *, intents: bool = False) -> Labels:
        slots = sorted({tag[2:] for tag in {tag for example in examples for tag in example.tags} - {OUTSIDE}})
        open_slots = sorted(open_slots)
        for slot in open_slots:
            if slot not in slots:
                raise SlotjaxError(
                    f"The open-vocabulary slot {slot} is not in the training data. {suggest(slot, slots)}"
                )
        names = {example.intent for example in examples if intents and example.intent is not None}
        return cls(slots, open_slots, sorted(names))

    def with_context_words(self, examples: Sequence[Example], min_count: int = 1) -> Labels:
        """Adds the vocabulary that a model needs to generate delexicalized sentences."""
        counts = Counter(
            normal_form(word, fold_digits=True)
            for example in examples
            for word, tag in zip(example.tokens, example.tags, strict=True)
            if tag == OUTSIDE
        )
        words = [word for word, count in counts.most_common() if count >= min_count]
        return dataclasses.replace(self, context_words=[UNKNOWN_WORD, *words])

    @cached_property
    def tags(self) -> list[str]:
        return [OUTSIDE, *(f"{prefix}-{slot}" for slot in self.slots for prefix in "BI")]

    @cached_property
    def delexicalized_words(self) -> list[str]:
        """What a generated word can be: a slot word's id is its tag's."""
        return [*self.tags, *self.context_words]

    def encode(self, examples: Sequence[Example]) -> Columns:
        tag_ids = {tag: index for index, tag in enumerate(self.tags)}
        ids = np.array([tag_ids[tag] for example in examples for tag in example.tags], np.int32)
        tags = Ragged.of(ids, (len(example.tags) for example in examples))
        is_open = np.array([tag[2:] in self.open_slots for tag in self.tags])
        columns: Columns = {"tags": tags, "open": tags._replace(values=is_open[ids])}
        if self.intents:
            intent_ids = {intent: index for index, intent in enumerate(self.intents)}
            columns["intent"] = np.array([intent_ids.get(example.intent or "", -1) for example in examples], np.int32)
        if self.context_words:
            word_ids = {word: index for index, word in enumerate(self.context_words, len(self.tags))}
            forms = (normal_form(word, fold_digits=True) for example in examples for word in example.tokens)
            words = np.array([word_ids.get(form, len(self.tags)) for form in forms], np.int32)
            columns["delexicalized"] = tags._replace(values=np.where(ids > 0, ids, words))
        return columns
