"""The quickest way to a good tagger: a smaller network, fewer epochs, and neither FGV nor intents.

    slotjax train --config=fast --data=my_data --workdir=run

docs/speed.md has its time and its score.
"""

from ml_collections import ConfigDict
from slotjax_configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.words.width = 64
    config.words.affix_width = 32
    config.model.width = 64
    config.model.intents = False
    config.model.dropout = 0.15
    config.objective.name = "plain"

    config.train.effort = 0.55
    config.train.buckets = 3
    return config
