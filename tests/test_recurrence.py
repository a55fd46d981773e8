"""The fast LSTM and GRU against Flax's cells."""

import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_close, shaken

import slotjax
from slotjax.models import products
from slotjax.models.products import product, product_of_copies, product_of_repeats, product_of_rows

WIDTH = 3
LENGTHS = np.array([5, 2, 1, 0])
MASK = np.arange(5) < LENGTHS[:, None]


def flax_lstm(kernel, bias, recurrent, _):
    parts = zip("ifgo", *(jnp.split(array, 4, axis=-1) for array in (kernel, bias, recurrent)), strict=True)
    params = {}
    for gate, from_input, offset, from_state in parts:
        params |= {f"i{gate}": {"kernel": from_input}, f"h{gate}": {"kernel": from_state, "bias": offset}}
    return nn.LSTMCell(WIDTH), params


def flax_gru(*arrays):
    params = {}
    for gate, kernel, bias, recurrent, second in zip("rzn", *(jnp.split(a, 3, axis=-1) for a in arrays), strict=True):
        params[f"i{gate}"] = {"kernel": kernel, "bias": bias if gate == "n" else bias + second}
        params[f"h{gate}"] = {"kernel": recurrent} | ({"bias": second} if gate == "n" else {})
    return nn.GRUCell(WIDTH), params


@pytest.mark.parametrize(
    ("encoder", "reference"), [(slotjax.BiLSTM(WIDTH), flax_lstm), (slotjax.BiGRU(WIDTH), flax_gru)]
)
def test_outputs_and_gradients_match_flax(encoder, reference):
    rng = np.random.default_rng(0)
    inputs, weights = (rng.normal(size=(4, 5, width)).astype(np.float32) for width in (7, 2 * WIDTH))
    params = shaken(jax.jit(encoder.init)(jax.random.key(0), slotjax.Features.of_words(inputs, MASK), {})["params"])

    def ours(params, inputs):
        return encoder.apply({"params": params}, slotjax.Features.of_words(inputs, MASK), {}).values

    def theirs(params, inputs):
        halves = []
        for side in (0, 1):
            kernel, bias = (jnp.split(params["input"][name], 2, axis=-1)[side] for name in ("kernel", "bias"))
            cell, cell_params = reference(
                kernel, bias, params["recurrent"][side], params.get("recurrent_bias", [0, 0])[side]
            )
            rnn = nn.RNN(cell, reverse=bool(side), keep_order=True)
            halves.append(rnn.apply({"params": {"cell": cell_params}}, inputs, seq_lengths=LENGTHS))
        return jnp.concatenate(halves, axis=-1) * MASK[..., None]

    def with_gradients(function):
        outputs, pullback = jax.vjp(function, params, inputs)
        return outputs, pullback(weights)

    assert_close(*(jax.jit(with_gradients, static_argnums=0)(function) for function in (ours, theirs)), 1e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 5e-2)])
def test_product_and_its_gradients_match_the_plain_one(precision, tolerance):
    rng = np.random.default_rng(0)
    values, kernel, weights = (rng.normal(size=shape).astype(np.float32) for shape in ((5, 7), (7, 3), (5, 3)))
    result, pullback = jax.vjp(lambda *operands: product(*operands, precision), values, kernel)
    assert result.dtype == jnp.float32
    assert_close((result, *pullback(weights)), (values @ kernel, weights @ kernel.T, values.T @ weights), tolerance)


def test_a_cpu_without_bfloat16_gets_the_same_numbers_from_float32_products(monkeypatch):
    rng = np.random.default_rng(0)
    operands = [rng.normal(size=shape).astype(np.float32) for shape in ((5, 7), (7, 3), (5, 3))]

    def on(slow):
        def with_gradients(values, kernel, weights):
            result, pullback = jax.vjp(lambda *both: product(*both, "bfloat16"), values, kernel)
            return result, pullback(weights)

        monkeypatch.setattr(products, "SLOW_BFLOAT16", slow)
        traced = jax.jit(with_gradients).trace(*operands)
        texts = {name: traced.lower(lowering_platforms=(name,)).as_text() for name in ("cpu", "cuda")}
        narrow = {name for name, text in texts.items() if re.search("dot_general.*bf16", text)}
        return traced.lower().compile()(*operands), narrow

    (native, native_platforms), (widened, widened_platforms) = on(slow=False), on(slow=True)
    assert (native_platforms, widened_platforms) == ({"cpu", "cuda"}, {"cuda"})
    assert_close(widened, native, 1e-6)


@pytest.mark.parametrize("distinct", [1, 128, 129, 600])
def test_product_of_repeats_is_the_product(distinct):
    rng = np.random.default_rng(distinct)
    # Whole numbers, so that many different rows have the same sum.
    rows, kernel = rng.integers(-9, 9, (distinct, 7)).astype(np.float32), rng.normal(size=(7, 3)).astype(np.float32)
    values = rows[rng.permutation(600) % distinct]
    assert_close(jax.jit(product_of_repeats, static_argnums=2)(values, kernel, "float32"), values @ kernel)


@pytest.mark.parametrize("count", [0, 1, 4, 10])
def test_product_of_rows_is_the_product_with_the_other_rows_zero(count):
    rng = np.random.default_rng(count)
    values, kernel, weights = (rng.normal(size=shape).astype(np.float32) for shape in ((10, 7), (7, 3), (10, 3)))
    chosen = rng.permutation(10) < count
    result, pullback = jax.vjp(lambda *operands: product_of_rows(*operands, chosen, "float32"), values, kernel)
    kept = values * chosen[:, None]
    assert_close((result, *pullback(weights)), (kept @ kernel, weights @ kernel.T * chosen[:, None], kept.T @ weights))


def test_bfloat16_in_the_loop_stays_near_float32_and_only_in_training():
    inputs = np.random.default_rng(0).normal(size=(4, 5, 7)).astype(jnp.bfloat16).astype(np.float32)
    features, key = slotjax.Features.of_words(inputs, MASK), jax.random.key(0)
    params = jax.jit(slotjax.BiLSTM(WIDTH).init)(key, features, {})
    params = jax.tree.map(lambda leaf: leaf.astype(jnp.bfloat16).astype(jnp.float32), params)

    def outputs_and_gradients(precision, rngs):
        def total(params):
            return slotjax.BiLSTM(WIDTH, precision=precision).apply(params, features, {}, rngs=rngs).values.sum()

        return jax.jit(jax.value_and_grad(total))(params)

    exact, rounded = outputs_and_gradients("float32", {}), outputs_and_gradients("bfloat16", {"sentence": key})
    assert_close(rounded, exact, 3e-2)
    assert abs(outputs_and_gradients("bfloat16", {})[0] - exact[0]) < 1e-6 < abs(rounded[0] - exact[0])


def test_dropout_keeps_its_share_independently():
    def kept(seed):
        rngs, inputs = {"sentence": jax.random.key(seed)}, {"row": np.arange(64)}
        return np.asarray(slotjax.Dropout(0.3).apply({}, np.ones((64, 50, 128), np.float32), inputs, rngs=rngs))

    first = kept(0)
    assert_close(np.unique(first), np.array([0, 1 / 0.7]))
    assert_close(first.mean(), 1, 5e-3)
    for other in (kept(1), *(np.roll(first, 1, axis) for axis in range(3))):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.01


def test_layer_mix_and_its_gradient_match_the_plain_sum():
    inputs = {"layers": np.random.default_rng(0).normal(size=(4, 5, 3, 6)).astype(np.float16), "mask": MASK}
    params = {"weights": np.array([0.5, -1, 0], np.float32), "scale": np.float32(2)}

    def ours(params):
        return jnp.sin(slotjax.LayerMix().apply({"params": params}, inputs).values).sum()

    def plain(params):
        weights = params["scale"] * jax.nn.softmax(params["weights"])
        return jnp.sin(jnp.einsum("bwld,l->bwd", inputs["layers"], weights)).sum()

    assert_close(jax.value_and_grad(ours)(params), jax.value_and_grad(plain)(params))


@pytest.mark.parametrize("distinct", [1, 18, 19, 32])
def test_product_of_copies_gives_a_table_the_same_gradient(distinct):
    rng = np.random.default_rng(distinct)
    table, kernel, cotangent = (rng.normal(size=shape).astype(np.float32) for shape in [(32, 5), (5, 3), (32, 3)])
    ids = rng.permutation(32) % distinct
    original = (ids[:, None] == ids[None]).argmax(axis=1)
    result, pullback = jax.vjp(lambda rows, by: product_of_copies(rows[ids], by, original, "float32"), table, kernel)
    wanted, plain_pullback = jax.vjp(lambda rows, by: rows[ids] @ by, table, kernel)
    assert_close((result, pullback(cotangent)), (wanted, plain_pullback(cotangent)))


def test_nearly_equal_vocabularies_have_tables_of_one_shape():
    def table(size):
        layer = slotjax.Embedding(size, WIDTH, name="words")
        return layer.init(jax.random.key(0), {"words": np.zeros((1, 1), int)})["params"]["table"]

    assert table(3000).shape == table(3040).shape
    assert table(3000)[:3000].all() and not table(3000)[3000:].any()
