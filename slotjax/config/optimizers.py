"""The `train` settings to an Optax chain."""

from collections.abc import Callable
from typing import Any

import jax
import optax
from ml_collections import ConfigDict

from slotjax.seam import Params

# The size of Adam's usual update, so that one learning rate suits both.
_MUON_RMS = 0.2


def build_optimizer(train: ConfigDict, steps: int) -> optax.GradientTransformation:
    rate = train.learning_rate
    if train.schedule == "cosine":
        rate = optax.warmup_cosine_decay_schedule(rate / 10, rate, steps // 20, steps + 1, rate / 100)
    matrices = _named("encoder", "kernel", "recurrent")
    if train.optimizer == "adam":
        rule = optax.adamw(rate, b2=train.beta2, weight_decay=train.weight_decay, mask=matrices)
    else:
        axes = optax.contrib.MuonDimensionNumbers(reduction_axis=-2, output_axis=-1)
        rule = optax.contrib.muon(
            rate,
            # Each round is a twelfth of a small batch's step. This start needs fewer than the usual five.
            preconditioning="schatten",
            ns_steps=3,
            beta=0.9,
            nesterov=False,
            weight_decay=train.weight_decay,
            adam_b2=train.beta2,
            consistent_rms=_MUON_RMS,
            muon_weight_dimension_numbers=lambda params: jax.tree.map(
                lambda on: axes if on else None, matrices(params)
            ),
        )
    return optax.chain(
        optax.clip(train.clip_value) if train.clip_value else optax.identity(),
        optax.clip_by_global_norm(train.clip_norm) if train.clip_norm else optax.identity(),
        rule,
        optax.masked(optax.scale(train.transition_speed), _named("head", "transitions", "start", "end")),
    )


def _named(part: str, *names: str) -> Callable[[Params], Any]:
    """Marks the parameters of these names in one part of a tagger."""
    return lambda params: jax.tree.map_with_path(lambda path, _: path[0].key == part and path[-1].key in names, params)
