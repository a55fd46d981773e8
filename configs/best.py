"""The default, with twice the epochs and more dropout.

    slotjax train --config=best --data=my_data --workdir=run

It learns the intents too where the data has them. docs/results.md has its scores.
"""

from ml_collections import ConfigDict
from slotjax_configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.model.dropout = 0.3
    config.train.effort = 1.3
    return config
