"""The default tagger on a frozen pretrained encoder, which is downloaded once.

    slotjax train --config=pretrained --data=my_data --workdir=run

Variants: small (90 MB, for a CPU), base, large (1.3 GB), multilingual. docs/results.md has its scores.
"""

from ml_collections import ConfigDict
from slotjax_configs import default

from slotjax.config import variant_of

ENCODERS = {
    "small": "sentence-transformers/all-MiniLM-L6-v2",
    "base": "google-bert/bert-base-uncased",
    "large": "google-bert/bert-large-uncased",
    "multilingual": "google-bert/bert-base-multilingual-cased",
}


def get_config(variant: str = "small") -> ConfigDict:
    config = default.get_config()
    config.bert.name = variant_of(variant, ENCODERS)
    config.bert.groups = 4
    config.bert.width = 160
    config.bert.words = True
    config.words.width = 64
    config.words.affix_width = 32
    config.model.dropout = 0.25
    config.objective.epsilon = 1.0
    config.train.effort = 0.5
    config.train.value_swap = 0.0
    return config
