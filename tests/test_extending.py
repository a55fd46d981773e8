"""Objectives, modules and files of a user's own."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from helpers import CODEC, SMALL, TINY, tagger

import slotjax

EXTENSION = """
import dataclasses
import slotjax
from neighbour import ALPHA

def change_recipe(recipe, epsilon):
    return dataclasses.replace(recipe, objective=slotjax.RandomNoise(float(epsilon), ALPHA))
"""


class Stack(nn.Module):
    layers: tuple

    def __call__(self, features, inputs):
        for layer in self.layers:
            features = layer(features, inputs)
        return features


def test_an_extension_changes_the_recipe_and_may_import_its_neighbours(tmp_path):
    (tmp_path / "mine.py").write_text(EXTENSION)
    (tmp_path / "neighbour.py").write_text("ALPHA = 0.25")
    first, second = (
        slotjax.build_recipe(slotjax.load_config("demo", TINY | {"extension": f"{tmp_path}/mine.py:{size}"}), SMALL)
        for size in (2, 3)
    )
    assert first.objective == slotjax.RandomNoise(2.0, 0.25)
    assert first.material_checksum != second.material_checksum


@pytest.mark.parametrize(
    ("source", "message"),
    [(None, "is no file"), ("", "define change_recipe"), ("def change_recipe(recipe):\n 1 / 0", "mine.py:2: division")],
)
def test_a_broken_extension_is_named(source, message, tmp_path):
    if source is not None:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(slotjax.SlotjaxError, match=message):
        slotjax.build_recipe(slotjax.load_config("demo", TINY | {"extension": f"{tmp_path}/mine.py"}), SMALL)


def test_an_unknown_key_in_a_config_file_gets_a_short_message(tmp_path):
    (tmp_path / "c.py").write_text("import slotjax\nslotjax.base_config().objective.steps = 3")
    with pytest.raises(slotjax.SlotjaxError, match=r'c.py:2: .*"steps" does not exist.*locked.$'):
        slotjax.load_config(f"{tmp_path}/c.py")


def test_open_slots_are_found_unless_they_are_given(tmp_path):
    assert slotjax.Codec.fit(slotjax.load_corpus("synthetic").train).labels.open_slots
    without = slotjax.Recipe(tagger(), slotjax.Codec.fit(SMALL.train, []), slotjax.FGV(), optax.adam(0.1))
    with pytest.raises(slotjax.SlotjaxError, match="no open-vocabulary slot to perturb"):
        slotjax.train(without, SMALL, tmp_path)


@pytest.mark.parametrize(
    "make",
    [
        lambda: slotjax.FGV(slots="ov"),
        lambda: slotjax.RandomNoise(norm="token"),
        lambda: slotjax.Recipe(tagger(), CODEC, slotjax.Plain(), optax.adam(0.1), select="f1-ov"),
    ],
)
def test_mistyped_choices_are_refused(make):
    with pytest.raises(slotjax.SlotjaxError, match="There is no"):
        make()


def test_dropout_takes_flaxs_usual_stream():
    rngs = {"dropout": jax.random.key(0)}
    assert np.unique(slotjax.Dropout(0.5).apply({}, np.ones((2, 99)), {"row": np.arange(2)}, rngs=rngs)).tolist() == [
        0,
        2,
    ]


def test_a_tuple_of_modules_is_saved(tmp_path):
    model = tagger().clone(encoder=Stack((slotjax.BiGRU(4), slotjax.BiGRU(2))))
    (batch, *_) = slotjax.shuffled_batches(CODEC.encode(SMALL.train), batch_size=4, epochs=1)
    predictor = slotjax.Predictor(model, slotjax.init_params(model, batch), CODEC)
    slotjax.save(tmp_path, predictor)
    assert slotjax.load(tmp_path, modules=[Stack]).predict(["play it"]) == predictor.predict(["play it"])


def test_a_module_that_cannot_be_saved_is_refused_before_training(tmp_path):
    recipe = slotjax.Recipe(tagger(), CODEC, slotjax.Plain(), optax.adam(0.1))
    with pytest.raises(slotjax.SlotjaxError, match="Stack cannot be saved"):
        slotjax.train(dataclasses.replace(recipe, model=tagger().clone(encoder=Stack((print,)))), SMALL, tmp_path)
    assert not list(tmp_path.iterdir())
