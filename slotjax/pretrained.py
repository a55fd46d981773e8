"""BERT checkpoints from the Hugging Face hub or a folder, as slotjax modules and parameters."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import numpy as np
import safetensors.numpy
import tokenizers

from slotjax import store
from slotjax.data.pieces import PieceFeatures
from slotjax.errors import SlotjaxError
from slotjax.frozen import FrozenFeatures
from slotjax.models.bert import BertEncoder, PieceEmbedder, WordPiece
from slotjax.seam import TABLE, Params

_EXAMPLES = "google-bert/bert-base-uncased, google-bert/bert-large-uncased or sentence-transformers/all-MiniLM-L6-v2"
_SUPPORTED = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


class Bert(NamedTuple):
    features: PieceFeatures
    embedder: PieceEmbedder
    encoder: BertEncoder
    # Under "embedder" and "encoder", as in a `Tagger`.
    params: Params

    def frozen(self, groups: int = 0, cache: Path | None = None) -> FrozenFeatures:
        checksum = store.checksum(self.params)
        return FrozenFeatures(self.features, self.embedder, self.encoder, self.params, checksum, groups, cache)


def load_bert(name: str, *, dropout: float = 0.0, precision: str = "float32", piece: WordPiece = "first") -> Bert:
    """`name` is a hub name, or a folder with config.json, tokenizer.json and model.safetensors."""
    try:
        return _load(name, dropout, precision, piece)
    except (ValueError, KeyError, safetensors.SafetensorError) as error:
        raise SlotjaxError(f"{name} is not a whole BERT checkpoint ({error!r:.120}). Try {_EXAMPLES}.") from error


def _load(name: str, dropout: float, precision: str, piece: WordPiece) -> Bert:
    config = json.loads(_file(name, "config.json").read_bytes())
    for key, supported in _SUPPORTED.items():
        if config.get(key, supported) != supported:
            raise SlotjaxError(
                f"{name} has {key} {config[key]!r}, and slotjax supports {supported!r}. Try {_EXAMPLES}."
            )
    definition = _file(name, "tokenizer.json").read_text("utf-8")
    unknown, opening, closing = _special_ids(json.loads(definition), definition)
    encoder = BertEncoder(
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        inner_width=config["intermediate_size"],
        positions=config["max_position_embeddings"],
        epsilon=config.get("layer_norm_eps", 1e-12),
        dropout=dropout,
        precision=precision,
        piece=piece,
    )
    params = _params(safetensors.numpy.load_file(_file(name, "model.safetensors")), encoder.layers, opening, closing)
    embedder = PieceEmbedder(*params["embedder"]["pieces"][TABLE].shape)
    return Bert(PieceFeatures(definition, unknown), embedder, encoder, params)


def _file(name: str, filename: str) -> Path:
    if os.path.isdir(name):
        if not (path := Path(name, filename)).is_file():
            raise SlotjaxError(
                f"{path} is missing. A model folder needs config.json, tokenizer.json and model.safetensors."
            )
        return path
    try:
        return Path(huggingface_hub.hf_hub_download(name, filename))
    except Exception as error:  # The hub's errors, its HTTP client's and the system's have no common base.
        raise SlotjaxError(
            f"{name} is no folder, and its {filename} could not be had from huggingface.co ({type(error).__name__}). "
            f"Check the name and the network, or try {_EXAMPLES}."
        ) from error


def _special_ids(parsed: dict[str, Any], definition: str) -> tuple[int, int, int]:
    """The unknown, opening and closing tokens, whatever this tokenizer calls them."""
    tokenizer, model = tokenizers.Tokenizer.from_str(definition).compile(), parsed["model"]
    opening, closing = tokenizer.encode("", padding=None).ids
    return (model["unk_id"] if "unk_id" in model else model["vocab"][model["unk_token"]]), opening, closing


def _params(tensors: dict[str, np.ndarray], layers: int, opening: int, closing: int) -> Params:
    # The first checkpoints call LayerNorm's parameters gamma and beta.
    names = {re.sub(r"^bert\.", "", key).replace(".gamma", ".weight").replace(".beta", ".bias"): key for key in tensors}

    def take(name: str) -> np.ndarray:
        return tensors.pop(names[name]).astype(np.float32, copy=False)

    def stacked(kind: str, *parts: str) -> np.ndarray:
        def layer(index: int) -> np.ndarray:
            return np.concatenate([take(f"encoder.layer.{index}.{part}.{kind}").T for part in parts], axis=-1)

        return np.ascontiguousarray(np.stack([layer(index) for index in range(layers)]))

    def linear(*parts: str) -> Params:
        return {"kernel": stacked("weight", *parts), "bias": stacked("bias", *parts)}

    def norm(part: str) -> Params:
        return {"scale": stacked("weight", part), "bias": stacked("bias", part)}

    table = take("embeddings.word_embeddings.weight")
    encoder = {
        "opening": table[opening].copy(),
        "closing": table[closing].copy(),
        # Every piece is in the first segment.
        "position_embedding": take("embeddings.position_embeddings.weight")
        + take("embeddings.token_type_embeddings.weight")[:1],
        "embedding_norm": {"scale": take("embeddings.LayerNorm.weight"), "bias": take("embeddings.LayerNorm.bias")},
        "stack": {
            "attention_input": linear("attention.self.query", "attention.self.key", "attention.self.value"),
            "attention_output": linear("attention.output.dense"),
            "attention_norm": norm("attention.output.LayerNorm"),
            "mlp_input": linear("intermediate.dense"),
            "mlp_output": linear("output.dense"),
            "mlp_norm": norm("output.LayerNorm"),
        },
    }
    return {"embedder": {"pieces": {TABLE: table}}, "encoder": encoder}
