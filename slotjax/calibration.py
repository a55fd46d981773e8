"""Temperature scaling: trained taggers are surer than they are right, the more so on little data."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from slotjax.predictor import Predictor, Prepared
from slotjax.records import Example, slots_by_span
from slotjax.seam import SHARPNESS, Params

_SHARPNESSES = 0.87 ** np.arange(12, dtype=np.float32)


def calibrate(predictor: Predictor, prepared: Prepared, examples: Sequence[Example]) -> None:
    """Softens the predictor's confidences for as long as their Brier score on the examples falls. No tag changes."""
    params, wanted = predictor.params, [set(example.character_spans()) for example in examples]
    best, lowest = params, np.inf
    for sharpness in _SHARPNESSES:
        predictor.set_params(_with_sharpness(params, sharpness))
        error = sum(
            (slot["confidence"] - (span in spans)) ** 2
            for record, spans in zip(predictor.finish(prepared), wanted, strict=True)
            for span, slot in slots_by_span(record).items()
        )
        if error >= lowest:
            break
        best, lowest = predictor.params, error
    predictor.set_params(best)


def _with_sharpness(params: Params, sharpness: np.float32) -> Params:
    def replaced(path: Sequence[Any], leaf: Any) -> Any:
        return np.asarray(sharpness) if getattr(path[-1], "key", None) == SHARPNESS else leaf

    return jax.tree.map_with_path(replaced, params)
