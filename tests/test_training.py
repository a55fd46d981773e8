"""The loop through the Python API."""

import dataclasses
import io
import json

import jax
import numpy as np
import optax
import pytest
from etils import epath
from fsspec.implementations.memory import MemoryFileSystem
from helpers import CODEC, SMALL, assert_close, batch_of, shaken, tagger

import slotjax
from slotjax import locks, store
from slotjax.calibration import calibrate
from slotjax.devices import place, sharding_over
from slotjax.stepping import Training

RECIPE = slotjax.Recipe(tagger(), CODEC, slotjax.Plain(), optax.adam(0.05), epochs=2, batch_size=8, buckets=1)


class Bucket(MemoryFileSystem):
    """Like a bucket, it has no folders of its own."""

    protocol = "gs"
    cachable = False

    @classmethod
    def _strip_protocol(cls, path):
        return str(path).removeprefix("gs://").strip("/")

    def mkdir(self, *_, **__):
        pass

    makedirs = mkdir


@pytest.fixture
def bucket(monkeypatch):
    """Orbax reaches a bucket by a client of its own, so its two calls have a stand-in too."""
    files, trees = Bucket(), {}
    files.store, files.pseudo_dirs = {}, []

    def save(path, tree):
        leaves, trees[path] = jax.tree.flatten(tree)
        with (path / "leaves").open("wb") as file:
            np.savez(file, *leaves)

    def load(path):
        return jax.tree.unflatten(trees[path], np.load(io.BytesIO((path / "leaves").read_bytes())).values())

    monkeypatch.setattr(type(epath.backend.fsspec_backend), "_get_filesystem", lambda *_: files)
    monkeypatch.setattr(store.orbax, "save", save)
    monkeypatch.setattr(store.orbax, "load", load)
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.2)
    return epath.Path("gs://bucket")


def test_data_and_workdir_in_a_bucket(bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, examples in SMALL.splits().items():
        (bucket / f"data/{split}.jsonl").write_text("\n".join(json.dumps(example.record()) for example in examples))
    corpus = slotjax.load_corpus("gs://bucket/data")
    assert corpus.splits() == SMALL.splits()
    (bucket / "run/.lock").write_text("left by a killed run")
    for overwrite in (False, True):
        metrics = slotjax.train(RECIPE, corpus, "gs://bucket/run", checkpoint_seconds=0, overwrite=overwrite)
    assert (
        slotjax.score(corpus.test, slotjax.load("gs://bucket/run").predict(corpus.test))["f1"] == metrics["test"]["f1"]
    )
    assert not (bucket / "run/checkpoint").exists()
    assert not list(tmp_path.iterdir())
    with locks.locked(bucket / "live"), pytest.raises(slotjax.SlotjaxError, match="Another run is using"):
        slotjax.train(RECIPE, corpus, "gs://bucket/live")


def test_training_stops_when_the_score_stands_still(tmp_path):
    metrics = slotjax.train(
        dataclasses.replace(RECIPE, optimizer=optax.sgd(0.0), epochs=9, patience=2), SMALL, tmp_path
    )
    assert len(metrics["train_loss"]) == 3


def test_calibration_softens_an_overconfident_model_and_changes_no_tag():
    params = shaken(slotjax.init_params(tagger(), batch_of([0])), 5.0)
    params["head"]["sharpness"] = np.float32(1)
    predictor = slotjax.Predictor(tagger(), params, CODEC)
    before = predictor.predict(SMALL.valid)
    calibrate(predictor, predictor.prepare(SMALL.valid), SMALL.valid)
    after = predictor.predict(SMALL.valid)
    assert [record["tags"] for record in after] == [record["tags"] for record in before]
    errors = [slotjax.score(SMALL.valid, records)["calibration_error"] for records in (before, after)]
    assert errors[1] < errors[0] - 0.1


def test_a_changed_recipe_does_not_continue_an_unfinished_run(tmp_path):
    slotjax.train(RECIPE, SMALL, tmp_path)
    (tmp_path / "metrics.json").unlink()
    with pytest.raises(slotjax.SlotjaxError, match="with batch_size=8, not 4"):
        slotjax.train(dataclasses.replace(RECIPE, batch_size=4), SMALL, tmp_path)
    assert slotjax.load(tmp_path).codec.labels.tags == CODEC.labels.tags


def test_the_remains_of_a_killed_first_checkpoint_are_removed(tmp_path):
    slotjax.train(RECIPE, SMALL, tmp_path)
    (tmp_path / "metrics.json").unlink()
    (tmp_path / "checkpoint/arrays-1").mkdir(parents=True)
    slotjax.train(RECIPE, SMALL, tmp_path)
    assert not (tmp_path / "checkpoint").exists()


def test_seeds_with_unequal_epochs_and_several_steps_a_call_match_their_own_runs(tmp_path):
    def some(examples, rng):
        return examples[: rng.integers(10, len(examples))]

    recipe = dataclasses.replace(RECIPE, augment=some, buckets=8, steps_per_call=2)
    together = slotjax.train(recipe, SMALL, tmp_path / "together", seeds=[0, 1, 2])["seeds"]
    for seed in (1, 2):
        alone = slotjax.train(dataclasses.replace(recipe, seed=seed), SMALL, tmp_path / str(seed))
        assert_close(together[seed]["train_loss"], alone["train_loss"])


def test_a_shape_compiles_once_ahead_of_its_calls_and_filler_steps_change_nothing(caplog):
    def after_an_epoch(steps_per_call):
        training = Training(dataclasses.replace(RECIPE, steps_per_call=steps_per_call), SMALL.train, [0])
        state, epoch = place(training.first_state(), sharding_over(jax.devices())), training.epoch(0)
        with jax.log_compiles():
            training.compile(state, epoch)
            assert "Compiling" in caplog.text
            caplog.clear()
            for call in epoch:
                state, _ = training.step(state, call)
            assert "Compiling" not in caplog.text and "XLA compilation" not in caplog.text
        return len(epoch), state

    # Each takes the six batches in order, the second with two of filler.
    (one_call, exact), (_, filled) = after_an_epoch(6), after_an_epoch(8)
    assert (one_call, int(filled.step)) == (1, 6)
    jax.tree.map(assert_close, exact, filled)
    assert after_an_epoch(4)[0] == 2


def test_the_saved_model_leaves_out_spans_below_its_floor(tmp_path):
    metrics = slotjax.train(dataclasses.replace(RECIPE, epochs=8, span_floor=0.9), SMALL, tmp_path)
    predictor = slotjax.load(tmp_path)
    floor, kept = predictor.min_confidence, predictor.predict(SMALL.valid)
    assert floor == pytest.approx(0.009 * max(epoch["valid"]["f1"] for epoch in metrics["history"]), abs=0.005)
    assert slotjax.score(SMALL.valid, kept)["found"] == metrics["valid"]["found"] > 0
    predictor.min_confidence = 0
    every = predictor.predict(SMALL.valid)
    assert [r["slots"] for r in kept] == [[s for s in r["slots"] if s["confidence"] >= floor] for r in every]
    assert slotjax.score(SMALL.valid, every)["found"] > metrics["valid"]["found"]


def test_the_last_epoch_is_kept_on_request_even_if_it_is_worse(tmp_path):
    rate = optax.join_schedules([lambda _: 0.05, lambda _: -0.5], [5 * len(SMALL.train) // 8])
    recipe = dataclasses.replace(RECIPE, optimizer=optax.adam(rate), epochs=7, keep_last=True)
    metrics = slotjax.train(recipe, SMALL, tmp_path)
    scores = [epoch["valid"]["f1"] or 0 for epoch in metrics["history"]]
    assert metrics["best_epoch"] == 7
    assert (metrics["valid"]["f1"] or 0) == scores[-1] < max(scores)
