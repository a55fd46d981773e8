import json
import os
import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from helpers import assert_close
from scipy.special import erf, softmax

import slotjax
from slotjax.array_cache import cached_array
from slotjax.data.batching import Plan
from slotjax.frozen import FrozenFeatures


def inputs_of(bert, sentences, width=None):
    encoded = slotjax.Codec(slotjax.Tokenizer(), bert.features, slotjax.Labels([])).encode_words(sentences)
    return encoded.batch(Plan(np.arange(len(sentences)), len(sentences), width or encoded.lengths().max())).inputs


def word_vectors(bert, inputs, push=0.0):
    features = bert.embedder.apply({"params": bert.params["embedder"]}, inputs)
    moved = features._replace(values=features.values + push)
    return bert.encoder.apply({"params": bert.params["encoder"]}, moved, inputs).values


def plain_bert(folder, pieces):
    """Devlin et al.'s encoder in NumPy, on the checkpoint's own names. Returns the pieces' vectors."""
    tensors = {name[5:]: tensor for name, tensor in safetensors.numpy.load_file(folder / "model.safetensors").items()}

    def dense(name, x):
        return x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return standard * tensors[f"{name}.LayerNorm.gamma"] + tensors[f"{name}.LayerNorm.beta"]

    table, positions, types = (
        tensors[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    x = norm("embeddings", table[[2, *pieces, 3]] + positions[: len(pieces) + 2] + types[0])
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        parts = (np.split(dense(f"{layer}.attention.self.{part}", x), 2, axis=1) for part in ("query", "key", "value"))
        heads = np.hstack([softmax(q @ k.T / 2, axis=1) @ v for q, k, v in zip(*parts, strict=True)])
        x = norm(f"{layer}.attention.output", x + dense(f"{layer}.attention.output.dense", heads))
        inner = dense(f"{layer}.intermediate.dense", x)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", inner * (1 + erf(inner / 2**0.5)) / 2))
    return x[1:-1]


@pytest.mark.parametrize(("piece", "places"), [("first", [0, 3, 4, 6]), ("last", [2, 3, 5, 6])])
def test_words_get_one_piece_and_a_word_without_pieces_keeps_its_place(tiny_bert, piece, places):
    bert = slotjax.load_bert(str(tiny_bert), piece=piece)
    inputs = inputs_of(bert, [["xyz", "\u200b", "qq", "7"]], width=12)
    assert inputs["first_piece"][0, :4].tolist() == [0, 3, 4, 6]
    assert inputs["pieces"][0, 3] == bert.features.unknown_id
    ours = jax.jit(lambda: word_vectors(bert, inputs))()
    assert_close(ours[0, :4], plain_bert(tiny_bert, inputs["pieces"][0, :7])[places])


@pytest.mark.parametrize("width", [37, 64])
def test_long_text_is_read_in_overlapping_windows(tiny_bert, width):
    bert = slotjax.load_bert(str(tiny_bert))
    inputs = inputs_of(bert, [list("abcdefghijklmnopqrstuvwxyz0123456789a")], width)
    pieces, ours = inputs["pieces"][0, :37], jax.jit(lambda: word_vectors(bert, inputs))()[0]
    for start, first, last in [(0, 0, 12), (8, 12, 20), (16, 20, 28), (24, 28, 37)]:
        assert_close(ours[first:last], plain_bert(tiny_bert, pieces[start : start + 16])[first - start : last - start])


def test_a_frozen_bert_gives_every_layer(tiny_bert):
    bert = slotjax.load_bert(str(tiny_bert))
    layers = bert.frozen().encode([["a"], ["xyz", "7"]])["layers"].values
    assert layers.shape == (3, 2, 8)
    assert_close(layers[1:, -1], plain_bert(tiny_bert, inputs_of(bert, [["xyz", "7"]])["pieces"][0])[[0, 3]], 5e-3)


def test_a_cache_serves_only_the_same_encoder_and_sentences(tiny_bert, tmp_path, monkeypatch):
    first, last = (slotjax.load_bert(str(tiny_bert), piece=piece) for piece in ("first", "last"))
    doubled = first._replace(params=jax.tree.map(lambda leaf: 2 * leaf, first.params))
    cases = [(bert, groups, [["xyz", "7"]]) for bert, groups in [(first, 0), (first, 1), (last, 0), (doubled, 0)]]
    cases.append((first, 0, [["xyz"], ["7"]]))
    wanted = [bert.frozen(groups).encode(sentences) for bert, groups, sentences in cases]
    for _ in range(2):
        found = [bert.frozen(groups, tmp_path).encode(sentences) for bert, groups, sentences in cases]
        jax.tree.map(np.testing.assert_array_equal, found, wanted)
        monkeypatch.setattr(FrozenFeatures, "states", None)


def test_a_full_cache_is_passed_over_and_a_damaged_one_named(tmp_path, monkeypatch):
    def fill_the_disk(path, array):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(np, "save", fill_the_disk)
        assert cached_array(tmp_path, "words", lambda: np.arange(3)).tolist() == [0, 1, 2]
    assert not list(tmp_path.glob("*.npy"))
    cached_array(tmp_path, "words", lambda: np.arange(3))
    (path,) = tmp_path.glob("*.npy")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(slotjax.SlotjaxError, match=f"{path.name} is damaged"):
        cached_array(tmp_path, "words", lambda: np.arange(3))


def test_unusable_checkpoints_are_refused_with_choices(tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "copy")
    (folder / "model.safetensors").write_bytes(b"not weights")
    with pytest.raises(slotjax.SlotjaxError, match=r"not a whole BERT checkpoint.*bert-base-uncased"):
        slotjax.load_bert(str(folder))
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(slotjax.SlotjaxError, match="model_type 'gpt2', and slotjax supports 'bert'"):
        slotjax.load_bert(str(folder))
    with pytest.raises(slotjax.SlotjaxError, match=r"is no folder.*bert-base-uncased"):
        slotjax.load_bert("/no/such/folder")


@pytest.mark.skipif(
    not (os.environ.get("SLOTJAX_TEST_BERT") and os.environ.get("SLOTJAX_TEST_PEER")),
    reason="SLOTJAX_TEST_BERT and SLOTJAX_TEST_PEER name no real checkpoint and no Python with transformers",
)
def test_outputs_and_embedding_gradients_match_transformers(tmp_path):
    name, words = os.environ["SLOTJAX_TEST_BERT"], ["Add", "Kyrgyzstan's", "café", "tune", "to", "my", "list"]
    peer = [os.environ["SLOTJAX_TEST_PEER"], Path(__file__).with_name("bert_peer.py")]
    subprocess.run([*peer, name, tmp_path / "peer.npz", *words], check=True)
    with np.load(tmp_path / "peer.npz") as saved:
        ids, theirs, weights, gradient = (saved[key] for key in ("ids", "vectors", "weights", "gradient"))
    bert, pieces = slotjax.load_bert(name), len(ids)
    inputs = inputs_of(bert, [words], width=24)
    assert inputs["pieces"][0, :pieces].tolist() == ids.tolist()

    @jax.jit
    def ours(params):
        def vectors(push):
            return word_vectors(bert._replace(params=params), inputs, push)[0, : len(words)]

        outputs, pullback = jax.vjp(vectors, np.zeros((1, 24, theirs.shape[1]), np.float32))
        return outputs, pullback(weights)[0][0, :pieces]

    for mine, reference in zip(ours(bert.params), (theirs, gradient), strict=True):
        np.testing.assert_allclose(mine, reference, rtol=0, atol=1e-4)
