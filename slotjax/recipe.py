"""What to train and how."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import numpy as np
import optax

from slotjax.data.codec import Codec
from slotjax.errors import check_among
from slotjax.objectives import Objective
from slotjax.records import Example
from slotjax.seam import Params


@dataclass(frozen=True)
class Recipe:
    model: nn.Module
    codec: Codec
    objective: Objective
    optimizer: optax.GradientTransformation
    epochs: int = 10
    batch_size: int = 32
    # At most this many padded lengths. More pad less, and compile for longer.
    buckets: int = 8
    # Batches of one shape that go to the devices together. More than 1 suits an accelerator, and keeps the data there.
    steps_per_call: int = 1
    seed: int = 0
    # The validation score that chooses the model, and the epochs without a better one before training stops.
    select: str = "f1"
    patience: int | None = None
    # Keeps the last epoch's model, whatever the validation scores say.
    keep_last: bool = False
    # The saved model leaves out spans whose confidence is below this share of its validation F1.
    span_floor: float = 0.0
    sparse_rows: bool = True
    average: bool = False
    word_dropout: float = 0.0
    # Sentences to train on beside the corpus's, and a new version of them all for each epoch.
    extra_examples: Sequence[Example] = ()
    augment: Callable[[Sequence[Example], np.random.Generator], Sequence[Example]] | None = None
    # From fresh parameters and the seed to the first ones: pretrained ones, for instance.
    initialize: Callable[[Params, int], Params] = field(default=lambda params, seed: params)
    # Values that `augment` or the extra sentences bring in, by slot. Scores count them as seen.
    listed_values: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    # Of whatever it was made from besides the corpus. An unfinished run goes on only with the same.
    material_checksum: str = ""

    def __post_init__(self) -> None:
        check_among(("f1", "f1_ov"), [self.select], "validation score")

    def settings(self) -> dict[str, Any]:
        """What can be compared of two recipes. An optimizer is a pair of functions, which cannot."""
        plain = {name: value for name, value in vars(self).items() if isinstance(value, int | float | str | None)}
        parts = {"model": repr(self.model), "objective": repr(self.objective)}
        return plain | {name: re.sub(r" at 0x\w+", "", text) for name, text in parts.items()}
