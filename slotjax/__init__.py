"""Slot filling in JAX. Names load on first use, so that commands without a model need not import JAX."""

import importlib
from typing import Any

_EXPORTS = {
    "config": ("base_config", "load_config"),
    "config.build": ("build_recipe",),
    "corpora": ("load_corpus", "with_validation"),
    "data.batching": ("Batch", "shuffled_batches"),
    "data.codec": ("Codec",),
    "data.formats.source": ("ReadOptions",),
    "data.labels": ("Labels",),
    "data.reading": ("read_examples",),
    "data.tokenizer": ("Tokenizer",),
    "data.words": ("WordFeatures",),
    "errors": ("SlotjaxError",),
    "experiments.definition": ("Claim", "Experiment", "Row", "Table", "grid"),
    "experiments.outputs": ("tables_from_results",),
    "experiments.running": ("run_experiment",),
    "metrics": ("score",),
    "models.decoder": ("DecoderHead",),
    "models.embedders": ("LayerMix", "WordEmbedder"),
    "models.encoders": ("BiGRU", "BiLSTM", "ContextWindow"),
    "models.heads": ("CrfHead", "IntentHead", "SoftmaxHead"),
    "models.layers": ("Dropout", "Embedding"),
    "models.tagger": ("Tagger",),
    "objectives": ("FGV", "Plain", "RandomNoise"),
    "predictor": ("Predictor",),
    "pretrained": ("load_bert",),
    "recipe": ("Recipe",),
    "records": ("Corpus", "Example", "Record"),
    "report.writing": ("write_report",),
    "saving": ("load", "save"),
    "seam": ("Decoded", "Features", "Projected", "training_rngs"),
    "step": ("TrainState", "init_params", "init_state", "make_train_step", "repeated"),
    "training": ("train",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'slotjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"slotjax.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
