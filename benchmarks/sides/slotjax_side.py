"""slotjax through its documented Python calls. `export MODEL FOLDER` hands a default model to the PyTorch peer."""

import json
from pathlib import Path

import jobs
import numpy as np

import slotjax


def load(model: str) -> jobs.Tagger:
    predictor = slotjax.load(model)
    predictor.warm_up()
    return predictor.predict


def export(model: str, folder: str) -> None:
    from flax.traverse_util import flatten_dict

    predictor = slotjax.load(model)
    features, labels = predictor.codec.features, predictor.codec.labels
    names = {"words": features.words, "tags": labels.tags, "intents": labels.intents}
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "names.json").write_text(json.dumps(names))
    np.savez(Path(folder, "weights.npz"), **flatten_dict(predictor.params, sep="."))


if __name__ == "__main__":
    jobs.main(load, freeze=False, export=export)
