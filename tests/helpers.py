import json
import string

import jax
import numpy as np
import safetensors.numpy

import slotjax
from slotjax.data.batching import Plan
from slotjax.data.synthetic import synthetic_corpus

SYNTHETIC = synthetic_corpus()
SMALL = slotjax.Corpus(SYNTHETIC.train[:48], SYNTHETIC.valid[:12], SYNTHETIC.test[:12], SYNTHETIC.open_slots)
CODEC = slotjax.Codec.fit(SMALL.train, SMALL.open_slots)
TINY = {"words.width": 8, "model.width": 6, "train.epochs": 1, "train.batch_size": 8, "train.buckets": 1}
# For tests in which the model does not matter: most of a test's time is compiling.
SIMPLEST = TINY | {"objective.name": "plain", "model.head": "softmax", "model.constrain_training": False}


def flags(settings):
    return [f"--config.{key}={value}" for key, value in settings.items()]


SIMPLEST_FLAGS = flags(SIMPLEST)


def tagger():
    head = slotjax.CrfHead(len(CODEC.labels.tags))
    return slotjax.Tagger(slotjax.WordEmbedder(CODEC.features.size, 8), slotjax.BiLSTM(6), head)


def batch_of(sentences, rows=None, width=12, codec=CODEC):
    return codec.encode(SMALL.train).batch(Plan(np.array(sentences), rows or len(sentences), width))


def shaken(params, scale=0.3, seed=0):
    """Fresh parameters hold zeros, which hide mistakes."""
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda leaf: np.asarray(leaf) + rng.normal(0, scale, leaf.shape).astype(np.float32), params)


def assert_close(ours, theirs, tolerance=1e-4):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance), ours, theirs)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def values(record):
    return [(slot["slot"], slot["value"]) for slot in record["slots"]]


def write_tiny_bert(folder, width=8, layers=2, positions=18):
    """Random weights in the layout of the first BERT checkpoints, with a window of 16 pieces."""
    words = sorted({word for example in SYNTHETIC.train for word in example.tokens if word.isalpha()})[::2]
    letters = string.ascii_lowercase + string.digits
    pieces = list(dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{c}" for c in letters), *words]))
    ids = {piece: index for index, piece in enumerate(pieces)}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    splitting = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    tokenizer = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
        "added_tokens": [{"id": ids[name], "content": name, **flags} for name in pieces[:4]],
        "normalizer": {"type": "BertNormalizer", **cleaning},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", ids["[CLS]"]], "sep": ["[SEP]", ids["[SEP]"]]},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {"type": "WordPiece", "vocab": ids, **splitting},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    shapes = {
        "embeddings.word_embeddings.weight": (len(pieces), width),
        "embeddings.position_embeddings.weight": (positions, width),
        "embeddings.token_type_embeddings.weight": (2, width),
    }
    norms = ["embeddings"]
    for layer in (f"encoder.layer.{index}" for index in range(layers)):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        dense = {
            f"attention.{part}": (width, width) for part in ("self.query", "self.key", "self.value", "output.dense")
        }
        for name, shape in (dense | {"intermediate.dense": (12, width), "output.dense": (width, 12)}).items():
            shapes |= {f"{layer}.{name}.weight": shape, f"{layer}.{name}.bias": shape[:1]}
    shapes |= {f"{norm}.LayerNorm.{part}": (width,) for norm in norms for part in ("gamma", "beta")}
    rng = np.random.default_rng(0)
    tensors = {
        f"bert.{name}": rng.normal(name.endswith("gamma"), 0.4, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    config = {"num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 12, "hidden_size": width}
    (folder / "config.json").write_text(
        json.dumps(config | {"model_type": "bert", "max_position_embeddings": positions})
    )
    return folder
