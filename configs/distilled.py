"""A tagger of the default's size and speed that learns from a pretrained one.

    slotjax train --config=pretrained --data=my_data --workdir=teacher
    slotjax train --config=distilled --data=my_data --teacher=teacher [--unlabelled=texts.txt] --workdir=run

docs/results.md has its scores.
"""

from ml_collections import ConfigDict
from slotjax_configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.words.width = 64
    config.words.affix_width = 32
    config.distill.vector_width = 96
    config.train.copies = 1
    config.train.effort = 0.45
    return config
