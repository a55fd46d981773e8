"""Slot filling with delexicalized sentence generation on ATIS (Shin, Yoo and Lee 2018).

    python -m slotjax.main --config=configs/atis_delex.py      variant (d)
    python -m slotjax.main --config=configs/atis_delex.py:a    or b, or c

Published for (d): F1 95.92. docs/results.md has ours, and docs/methods.md what the paper left open.
"""

from ml_collections import ConfigDict

from slotjax.config import base_config, changed, variant_of

VARIANTS: dict[str, dict[str, object]] = {
    "a": {},
    "b": {"decoder.binary": True},
    "c": {"decoder.generate": True},
    "d": {"decoder.binary": True, "decoder.generate": True},
}


def get_config(variant: str = "d") -> ConfigDict:
    config = base_config()
    config.data.name = "atis"
    config.data.open_slots = ()

    config.words.width = 100
    config.words.init_std = 0.1
    config.words.fold_digits = True
    config.words.dropout = 0.25
    config.model.encoder = "bigru"
    config.model.width = 128
    config.model.head = "decoder"
    config.model.dropout = 0.5
    config.decoder.word_weight = 0.15

    config.train.batch_size = 16
    config.train.learning_rate = 3e-3
    config.train.schedule = "cosine"
    config.train.average = True
    config.train.clip_norm = 1.0
    config.train.epochs = 50
    return changed(config, variant_of(variant, VARIANTS))
