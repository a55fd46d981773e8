"""Training sentences with their slot values replaced."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from slotjax.records import Example
from slotjax.tags import spans_of, tags_of

Value = Sequence[str]


def values_by_slot(examples: Sequence[Example]) -> dict[str, list[Value]]:
    """Each slot's values, once for every time that they occur."""
    values: dict[str, list[Value]] = defaultdict(list)
    for example in examples:
        for start, end, slot in spans_of(example.tags):
            values[slot].append(tuple(example.tokens[start:end]))
    return dict(values)


def replace_values(example: Example, replacement: Callable[[str], Value | None]) -> Example:
    """Asks `replacement` for each span's new value, by slot name. None keeps the old one."""
    changes = [(start, end, slot, value) for start, end, slot in spans_of(example.tags) if (value := replacement(slot))]
    if not changes:
        return example
    tokens, tags = list(example.tokens), list(example.tags)
    for start, end, slot, value in reversed(changes):
        tokens[start:end] = value
        tags[start:end] = tags_of([(0, len(value), slot)], len(value))
    return Example(" ".join(tokens), tokens, tags, example.intent)


class ValueSwap:
    """Replaces a share of the slot values with other values of the same slot.

    They are the training values, or half of the time those that `listed` has for the slot.
    """

    def __init__(
        self, examples: Sequence[Example], rate: float, listed: Mapping[str, Sequence[Value]] | None = None
    ) -> None:
        self._pools = {slot: (own, (listed or {}).get(slot) or own) for slot, own in values_by_slot(examples).items()}
        self._rate = rate

    def __call__(self, examples: Sequence[Example], rng: np.random.Generator) -> list[Example]:
        def draw(slot: str) -> Value | None:
            if (chance := rng.random() / self._rate) >= 1:
                return None
            own, listed = self._pools[slot]
            values = own if listed is own or rng.random() < 0.5 else listed
            return values[int(chance * len(values))]

        return [replace_values(example, draw) for example in examples]
