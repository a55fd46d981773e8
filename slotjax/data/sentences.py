"""An input as the words that a model sees, and the model's answer as a record."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from slotjax.data.labels import Labels
from slotjax.data.tokenizer import Tokenizer
from slotjax.errors import SlotjaxError
from slotjax.records import MAX_WORDS, Example, Record, Slot, offsets_of
from slotjax.tags import spans_of, tags_of

# Raw text, words that are already split, or an example, whose tags are not looked at.
Input = str | Sequence[str] | Example
# Of the probabilities in a record.
DIGITS = 4


class SentenceTooLong(SlotjaxError):
    def __init__(self, index: int, words: int) -> None:
        self.index = index
        super().__init__(f"A text of {words:,} words is past the limit of {MAX_WORDS:,}. Split it into sentences.")


class Tagged(NamedTuple):
    """A model's answer for one sentence. A span's confidence stands at its last word."""

    tags: list[str]
    confidence: list[float]
    extras: dict[str, Any]


class Sentence(NamedTuple):
    text: str
    tokens: list[str]
    # The positions of the tokens that the model sees.
    visible: Sequence[int]

    @classmethod
    def of(cls, given: Input, tokenizer: Tokenizer, index: int) -> Sentence:
        if isinstance(given, str):
            text, tokens = given, None
        elif isinstance(given, Example):
            text, tokens = given.text, list(given.tokens) if given.pre_split else None
        elif isinstance(given, list | tuple) and all(isinstance(word, str) for word in given):
            text, tokens = " ".join(given), list(given)
        else:
            raise SlotjaxError(f"Cannot tag {given!r:.40}. Give a string, or a list of words.")
        words = tokenizer.tokens(text) if tokens is None else tokens
        if len(words) > MAX_WORDS:
            raise SentenceTooLong(index, len(words))
        return cls(text, words, tokenizer.visible(words) if tokens is None else range(len(words)))

    def words(self) -> list[str]:
        return self.tokens if len(self.visible) == len(self.tokens) else [self.tokens[at] for at in self.visible]

    def record(self, answer: Tagged, labels: Labels, min_confidence: float = 0.0) -> Record:
        (text, tokens, visible), (tags, confidence, extras) = self, answer
        offsets, spans, slots = offsets_of(text, tokens), [], list[Slot]()
        as_tagged = len(tags) == len(tokens)
        for first, last, slot in spans_of(tags):
            if confidence[last - 1] < min_confidence:
                as_tagged = False
                continue
            spans.append((visible[first], visible[last - 1] + 1, slot))
            as_tagged = as_tagged and tags[first][0] == "B"
            start, end = offsets[visible[first]][0], offsets[visible[last - 1]][1]
            slots.append(
                {"slot": slot, "value": text[start:end], "start": start, "end": end, "confidence": confidence[last - 1]}
            )
        tags = tags if as_tagged else tags_of(spans, len(tokens))
        record: Record = {"text": text, "tokens": tokens, "tags": tags, "intent": None, "slots": slots}
        if "intent" in extras:
            record["intent"] = labels.intents[extras["intent"]]
            record["intent_confidence"] = extras["intent_confidence"]
        if "delexicalized" in extras:
            record["delexicalized"] = list(tokens)
            for position, word in zip(visible, extras["delexicalized"], strict=True):
                record["delexicalized"][position] = labels.delexicalized_words[word]
        if "attention" in extras:
            weights = np.zeros((len(tokens), len(tokens)))
            weights[np.ix_(visible, visible)] = extras["attention"]
            record["attention"] = weights.round(DIGITS).tolist()
        return record
