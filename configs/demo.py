"""The default recipe, smaller and shorter, on the built-in synthetic corpus.

slotjax demo
"""

from ml_collections import ConfigDict
from slotjax_configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.data.name = "synthetic"
    config.words.width = config.words.affix_width = 32
    config.words.dropout = 5.0
    config.model.width = 48
    config.model.precision = "float32"
    config.train.buckets = 1
    config.train.epochs = 4
    return config
