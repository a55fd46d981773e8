"""The rows of the tables of Yan et al. 2020, as changes to their own method."""

from typing import Any

from ml_collections import ConfigDict

from slotjax.config import changed, variant_of

Changes = dict[str, Any]

_PLAIN: Changes = {"objective.name": "plain"}
_NOISE: Changes = {"objective.name": "noise", "objective.slots": "all"}
_BOTH_ENCODERS: dict[str, Changes] = {
    "softmax": {**_PLAIN, "model.head": "softmax"},
    "crf": _PLAIN,
    "noise": _NOISE,
    "noise_cw": {**_NOISE, "model.window": 3},
}

BASELINES = {
    **_BOTH_ENCODERS,
    "greedy_delex": {**_PLAIN, "delex.method": "greedy"},
    "iterative_delex": {**_PLAIN, "delex.method": "iterative"},
}

ABLATIONS: dict[str, Changes] = {
    "all_slots": {"objective.slots": "all"},
    "encoder_space": {"objective.space": "encoder"},
    "epsilon_1.0": {"objective.epsilon": 1.0},
    "epsilon_3.0": {"objective.epsilon": 3.0},
    "alpha_0.4": {"objective.alpha": 0.4},
    "alpha_0.6": {"objective.alpha": 0.6},
}

BERT_ROWS: dict[str, Changes] = {
    "adv": {},
    **_BOTH_ENCODERS,
    # Not in the paper. Piece embeddings have a norm near 1, far below that of the mixed layers.
    "fine_tuned": {
        "bert.name": "google-bert/bert-base-uncased",
        "bert.frozen": False,
        "model.dropout": 0.1,
        "objective.epsilon": 0.2,
        "train.learning_rate": 1e-4,
        "train.schedule": "cosine",
        "train.epochs": 4,
    },
}


def with_bert(config: ConfigDict, epsilon: float, variant: str) -> ConfigDict:
    """A frozen bert-large in the place of the word embeddings."""
    config.bert.name = "google-bert/bert-large-uncased"
    config.words.dropout = 0.0
    config.objective.epsilon = epsilon
    config.train.epochs = 12
    return changed(config, variant_of(variant, BERT_ROWS))
