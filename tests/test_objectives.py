import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import assert_close, batch_of, shaken, tagger

import slotjax
from slotjax.seam import losses_of, training_rngs
from slotjax.step import _rows_in_use

MODEL, BATCH, KEY = tagger(), batch_of(range(6), rows=8), jax.random.key(0)


@pytest.fixture(scope="module")
def params():
    return shaken(slotjax.init_params(MODEL, BATCH))


def gradient_of(objective, params, model=MODEL):
    """What the train step applies: with a rate of 1, SGD subtracts it."""
    step = jax.jit(slotjax.make_train_step(model, objective, optax.sgd(1.0)))
    state, terms = step(slotjax.init_state(params, optax.sgd(1.0)), BATCH)
    return terms["loss"], jax.tree.map(np.subtract, params, state.params)


@pytest.mark.parametrize(
    ("slots", "norm", "encoder"),
    [
        ("open", "word", slotjax.BiLSTM(6)),
        ("all", "sentence", slotjax.BiLSTM(6)),
        ("open", "word", slotjax.ContextWindow(slotjax.BiGRU(6, dropout=0.3))),
    ],
)
def test_step_follows_a_naive_equation_3(slots, norm, encoder):
    epsilon, alpha, model = 0.7, 0.3, MODEL.clone(encoder=encoder)
    params = shaken(slotjax.init_params(model, BATCH))
    first_key = jax.random.wrap_key_data(slotjax.init_state(params, optax.sgd(1.0)).key)
    rngs = training_rngs(jax.random.fold_in(first_key, 0), BATCH.inputs)
    chosen = BATCH.targets["open"] if slots == "open" else BATCH.targets["tags"] > 0

    def loss(params, push):
        features = model.apply({"params": params}, BATCH.inputs, method="embed")
        moved = features._replace(values=features.values + push)
        return model.apply({"params": params}, moved, *BATCH, method=losses_of, rngs=rngs)["slots"][:6].sum()

    g = np.asarray(jax.jit(jax.grad(loss, 1))(params, jnp.zeros((8, 12, 8))))
    lengths = np.sqrt(np.square(g).sum(axis=2 if norm == "word" else (1, 2), keepdims=True))
    push = epsilon * g / np.where(lengths > 0, lengths, 1) * chosen[..., None]
    naive = jax.jit(jax.value_and_grad(lambda params: alpha * loss(params, 0) + (1 - alpha) * loss(params, push)))
    assert_close(gradient_of(slotjax.FGV(epsilon, alpha, slots, norm), params, model), naive(params))


@pytest.mark.parametrize("objective", [slotjax.FGV(0.0), slotjax.RandomNoise(0.0)])
def test_epsilon_zero_is_plain_training(params, objective):
    assert_close(gradient_of(objective, params), gradient_of(slotjax.Plain(), params), 1e-5)


@pytest.mark.parametrize("scale", [1.0, 1e-25, 1e25])
@pytest.mark.parametrize("slots", ["open", "all"])
def test_perturbation_has_norm_epsilon_on_the_chosen_words_only(slots, scale):
    direction = scale * np.random.default_rng(0).normal(size=(8, 12, 5)).astype(np.float32)
    features = slotjax.Features.of_words(direction, BATCH.inputs["mask"])
    norms = np.linalg.norm(slotjax.FGV(1.5, slots=slots).perturbation(direction, features, BATCH), axis=-1)
    chosen = BATCH.targets["open"] if slots == "open" else BATCH.targets["tags"] > 0
    assert 0 < BATCH.targets["open"].sum() < (BATCH.targets["tags"] > 0).sum()
    assert_close(norms[chosen], 1.5, 1e-5)
    assert not norms[~chosen].any()


def test_word_pieces_are_chosen_by_their_word():
    features = slotjax.Features(
        np.ones((1, 4, 2), np.float32), np.array([[1, 1, 1, 0]], bool), np.array([[0, 1, 1, 1]])
    )
    batch = slotjax.Batch({}, {"open": np.array([[False, True, False, False]])})
    assert slotjax.FGV().perturbation(features.values, features, batch).any(axis=-1).tolist() == [
        [False, True, True, False]
    ]


def test_objective_works_under_vmap(params):
    def gradient(params):
        return jax.grad(lambda params: slotjax.FGV()(params, MODEL, BATCH, KEY)[0])(params)

    both = jax.tree.map(lambda *leaves: np.stack(leaves), shaken(params), params)
    assert_close(
        jax.tree.map(lambda leaf: leaf[1], jax.jit(jax.vmap(gradient))(both)), gradient_of(slotjax.FGV(), params)[1]
    )


def test_sparse_rows_are_adam_on_the_rows_in_use(params):
    optimizer, other = optax.adam(0.1), batch_of(range(10, 14), rows=8)

    def tables(sparse_rows):
        step = jax.jit(slotjax.make_train_step(MODEL, slotjax.Plain(), optimizer, sparse_rows=sparse_rows))
        first, _ = step(slotjax.init_state(params, optimizer), BATCH)
        return [np.asarray(state.params["embedder"]["words"]["table"]) for state in (first, step(first, other)[0])]

    (first, second), (dense_first, dense_second) = tables(True), tables(False)
    in_use = np.isin(np.arange(len(first)), other.inputs["words"])
    assert_close((first, second[in_use]), (dense_first, dense_second[in_use]))
    assert np.array_equal(second[~in_use], first[~in_use])
    assert not np.allclose(dense_second[~in_use], first[~in_use])


def test_a_subclass_of_an_encoder_trains_as_it_predicts(params):
    class Squashed(slotjax.BiLSTM):
        def __call__(self, features, inputs):
            return super().__call__(features._replace(values=jnp.tanh(3 * features.values)), inputs)

    model = MODEL.clone(encoder=Squashed(6))

    @jax.jit
    def both(params):
        features = model.apply({"params": params}, BATCH.inputs, method="embed")
        direct = model.apply({"params": params}, features, *BATCH, method=losses_of)["slots"][:6].sum()
        return direct, slotjax.Plain()(params, model, BATCH, KEY)[0]

    assert_close(*both(params))


def test_sparse_rows_take_ids_of_a_narrow_type(params):
    batch = batch_of(range(40))
    assert batch.inputs["words"].max() < 256 < batch.inputs["words"].size
    narrow = batch._replace(inputs={**batch.inputs, "words": batch.inputs["words"].astype(np.uint8)})
    rows, numbered = _rows_in_use(params, narrow, None)
    assert np.array_equal(rows["words"][numbered.inputs["words"]], batch.inputs["words"])
