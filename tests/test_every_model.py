"""Every model against every objective."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from helpers import SMALL, TINY, assert_close, batch_of, shaken

import slotjax
from slotjax.config import changed
from slotjax.seam import decoded_of, rounded_params_of

DECODER = {"model.encoder": "bigru", "model.head": "decoder", "decoder.generate": True, "decoder.binary": True}
MODELS = {
    "softmax-window": {"model.head": "softmax", "model.window": 3},
    "crf-affixes-intents": {"words.affix_width": 4, "model.constrain_training": True, "model.intents": True},
    "encoder-space": {"objective.space": "encoder", "model.precision": "bfloat16", "model.head": "softmax"},
    "decoder": DECODER,
    "frozen-bert": {"bert.frozen": True, "model.head": "softmax"},
    "fine-tuned-bert": {"bert.frozen": False, "model.head": "softmax"},
    "own-module": {"model.head": "softmax"},
}
OBJECTIVES = [slotjax.Plain(), slotjax.FGV(0.5), slotjax.RandomNoise(0.5)]


class Convolution(nn.Module):
    kernel: tuple[int, ...] = (3,)

    @nn.compact
    def __call__(self, features, inputs):
        return features._replace(values=nn.Conv(5, self.kernel)(features.values * features.mask[..., None]))


@pytest.fixture(scope="module", params=MODELS)
def built(request, tiny_bert):
    settings = TINY | MODELS[request.param] | ({"bert.name": str(tiny_bert)} if "bert" in request.param else {})
    config = changed(slotjax.base_config(), settings)
    recipe = slotjax.build_recipe(config, SMALL)
    model = recipe.model.clone(encoder=Convolution()) if request.param == "own-module" else recipe.model
    params = slotjax.init_params(model, batch_of([0], width=48, codec=recipe.codec))
    return model, shaken(recipe.initialize(params, 0), 0.1), recipe.codec


@pytest.mark.parametrize("objective", OBJECTIVES, ids=lambda objective: type(objective).__name__)
def test_gradients_are_finite_and_ignore_padding(built, objective):
    model, params, codec = built
    gradient = jax.jit(jax.value_and_grad(lambda params, batch: objective(params, model, batch, jax.random.key(0))[0]))
    batch = batch_of(range(4), rows=5, width=48, codec=codec)
    loss, gradients = gradient(params, batch)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))
    assert all(any(np.any(leaf) for leaf in jax.tree.leaves(part)) for part in gradients.values())

    def with_rubbish(name, array):
        mask = batch.inputs["piece_mask" if name.startswith("piece") else "mask"]
        if "mask" in name or array.ndim < 2:
            return array
        return np.where(mask.reshape(mask.shape + (1,) * (array.ndim - 2)), array, np.ones_like(array))

    rubbish = slotjax.Batch(*({name: with_rubbish(name, array) for name, array in part.items()} for part in batch))
    assert_close(gradient(params, rubbish), (loss, gradients), 1e-5)


def test_padding_and_batch_mates_change_no_loss_or_prediction(built):
    model, params, codec = built

    @jax.jit
    def results(batch):
        alone = batch._replace(
            inputs={**batch.inputs, "mask": batch.inputs["mask"] & (batch.inputs["row"] == 0)[:, None]}
        )
        loss = slotjax.Plain()(params, model, alone, jax.random.key(0))[0]
        return loss, model.apply({"params": params}, batch.inputs, method=decoded_of)

    words, width = len(SMALL.train[0].tokens), int(codec.encode(SMALL.train).lengths()[0])
    (loss, tight), (padded_loss, padded) = (
        results(batch_of([0], 1, width, codec)),
        results(batch_of(range(3), 4, 48, codec)),
    )
    assert_close((loss, tight.confidence[0, :words]), (padded_loss, padded.confidence[0, :words]), 2e-3)
    assert tight.tags[0, :words].tolist() == padded.tags[0, :words].tolist()


def test_reloaded_model_predicts_the_same_and_never_sees_gold_tags(built, tmp_path):
    predictor = slotjax.Predictor(*built)
    slotjax.save(tmp_path / "saved", predictor)
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    example = SMALL.test[0]
    untagged = dataclasses.replace(example, tags=["O"] * len(example.tags))
    (record,) = predictor.predict([example], explain=True)
    assert record["slots"]
    assert slotjax.load(moved, modules=[Convolution]).predict([untagged], explain=True) == [record]


def test_step_and_prediction_lower_for_accelerators(built):
    model, params, codec = built
    batch, optimizer = batch_of(range(2), width=48, codec=codec), optax.adam(1e-3)
    step = slotjax.make_train_step(model, slotjax.FGV(), optimizer)

    def both(params, batch):
        state, _ = step(slotjax.init_state(params, optimizer), slotjax.Batch(*batch))
        return state.params, tuple(model.apply({"params": params}, batch[0], method=decoded_of))

    assert jax.export.export(jax.jit(both), platforms=("tpu", "cuda"))(params, tuple(batch)).platforms == (
        "tpu",
        "cuda",
    )


@pytest.mark.parametrize("bert", [False, True])
def test_rounding_weights_once_changes_no_prediction(bert, tiny_bert):
    settings = TINY | {"model.precision": "bfloat16", "model.head": "softmax"}
    settings |= {"bert.name": str(tiny_bert), "bert.frozen": False} if bert else {}
    recipe = slotjax.build_recipe(changed(slotjax.base_config(), settings), SMALL)
    batch = batch_of(range(2), width=48, codec=recipe.codec)
    params = shaken(slotjax.init_params(recipe.model, batch))
    rounded = rounded_params_of(recipe.model, params)
    assert any(leaf.dtype.itemsize == 2 for leaf in jax.tree.leaves(rounded))
    decode = jax.jit(lambda params: recipe.model.apply({"params": params}, batch.inputs, method=decoded_of))
    assert_close(decode(rounded), decode(params), 1e-6)
