"""A small, fast tagger for your own data, with no download. It is used when no config is given.

    slotjax train --data=my_data --workdir=run

The epochs, the batch size and the open-vocabulary slots follow from the data. docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from slotjax.config import base_config


def get_config() -> ConfigDict:
    config = base_config()

    config.words.width = 128
    config.words.affix_width = 64
    config.words.init_std = 0.05
    config.words.dropout = 0.25
    config.model.width = 128
    config.model.constrain_training = True
    config.model.margin = 2.0
    config.model.intents = True
    config.model.precision = "bfloat16"
    config.model.dropout = 0.2

    config.objective.name = "fgv"
    config.objective.epsilon = 0.7
    config.objective.slots = "all"

    config.train.buckets = 4
    config.train.effort = 0.67
    config.train.optimizer = "muon"
    config.train.learning_rate = 1.3e-2
    config.train.beta2 = 0.99
    config.train.weight_decay = 0.15
    config.train.transition_speed = 5.0
    config.train.schedule = "cosine"
    config.train.value_swap = 0.4
    config.train.span_floor = 0.4
    return config
