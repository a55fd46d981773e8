"""Plain fine-tuning with a softmax head, which is what a token classifier of transformers does."""

from ml_collections import ConfigDict

from slotjax.config import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.bert.frozen = False
    config.model.head = "softmax"
    config.model.dropout = 0.1
    config.train.batch_size = 32
    config.train.learning_rate = 2e-4
    return config
