"""Matrix products that stay on XLA's fast CPU kernels, which take only row-major operands."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int
from numpy._core._multiarray_umath import __cpu_features__

# Without its own instructions, an x86 CPU multiplies bfloat16 at little more than half the speed of float32.
SLOW_BFLOAT16 = __cpu_features__["AVX2"] and not __cpu_features__.get("AVX512BF16")

# A chunk's share of the rows. One usually holds a batch's open-vocabulary words, or its distinct words.
_CHOSEN_SHARE, _DISTINCT_SHARE = 1 / 4, 9 / 16
_DISTINCT_CHUNK = 128

# Places of rows, and how many of the chunks hold any.
Chunks = tuple[Int[Array, "chunk row"], Int[Array, ""]]


def times(left: Float[Array, "... m k"], right: Float[Array, "... k n"], precision: str) -> Float[Array, "... m n"]:
    """`left @ right`, with operands rounded to `precision` and float32 sums."""
    return _rounded_product(jnp.matmul, left, right, precision)


def _rounded_product(multiply: Callable[..., Array], left: Array, right: Array, precision: str) -> Array:
    def native(*operands: Array) -> Array:
        return multiply(*(x.astype(precision) for x in operands), preferred_element_type=jnp.float32)

    def widened(*operands: Array) -> Array:
        # Not a cast there and back, which XLA may drop.
        return multiply(*(jax.lax.reduce_precision(x.astype(jnp.float32), 8, 7) for x in operands))

    if precision == "bfloat16" and SLOW_BFLOAT16:
        return jax.lax.platform_dependent(left, right, cpu=widened, default=native)
    return native(left, right)


def outer_sum(left: Float[Array, "... m k"], right: Float[Array, "... m n"], precision: str) -> Float[Array, "... k n"]:
    """`left.mT @ right`: a kernel's gradient."""
    return times(_written_out(_written_out(left.astype(precision)).mT), right, precision)


def _written_out(array: Array) -> Array:
    """Flattening stops XLA from folding a transpose into the next product, or other work into a transpose."""
    return jax.lax.optimization_barrier(array.reshape(-1)).reshape(array.shape)


def _times_transposed(left: Float[Array, "m n"], right: Float[Array, "k n"], precision: str) -> Float[Array, "m k"]:
    return _rounded_product(partial(jnp.einsum, "mn,kn->mk"), left, right, precision)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(values: Float[Array, "m k"], kernel: Float[Array, "k n"], precision: str) -> Float[Array, "m n"]:
    """`times`, with the same rounding backwards."""
    return times(values, kernel, precision)


def _backward(precision: str, operands: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    values, kernel = operands
    return _times_transposed(cotangent, kernel, precision), outer_sum(values, cotangent, precision)


def _forward(values: Array, kernel: Array, precision: str) -> tuple[Array, tuple[Array, Array]]:
    return times(values, kernel, precision), (values, kernel)


product.defvjp(_forward, _backward)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def product_of_repeats(values: Float[Array, "m k"], kernel: Float[Array, "k n"], precision: str) -> Float[Array, "m n"]:
    """`product`. Outside a gradient a CPU multiplies equal rows once: two thirds of a batch's words are repeats."""
    plain = partial(times, precision=precision)
    if len(values) < 4 * _DISTINCT_CHUNK:
        return plain(values, kernel)
    return jax.lax.platform_dependent(values, kernel, cpu=partial(_times_distinct, precision=precision), default=plain)


product_of_repeats.defvjp(_forward, _backward)


def _times_distinct(values: Array, kernel: Array, precision: str) -> Array:
    # Equal rows have equal sums. Other rows with the same sum may part them, which costs only time.
    order = jnp.argsort(values.sum(axis=1))
    ordered = values[order]
    group = jnp.pad((ordered[1:] != ordered[:-1]).any(axis=1), (1, 0)).cumsum()
    chunks = (
        jnp.zeros((-(-len(order) // _DISTINCT_CHUNK), _DISTINCT_CHUNK), int)
        .at[divmod(group, _DISTINCT_CHUNK)]
        .set(order)
    )
    kernel = kernel.astype(precision)

    def fill(index: Array, products: Array) -> Array:
        return products.at[index].set(times(values[chunks[index]], kernel, precision))

    unfilled = jax.lax.empty((*chunks.shape, kernel.shape[1]), jnp.float32)
    products = jax.lax.fori_loop(0, group[-1] // _DISTINCT_CHUNK + 1, fill, unfilled)
    return products.reshape(chunks.size, -1)[jnp.zeros_like(order).at[order].set(group)]


def product_of_rows(
    values: Float[Array, "m k"], kernel: Float[Array, "k n"], chosen: Bool[Array, " m"], precision: str
) -> Float[Array, "m n"]:
    """`product` of the chosen rows, and zeros for the others. A CPU does not pay for those."""

    def in_chunks(values: Array, kernel: Array) -> Array:
        return _product_in_chunks(values, kernel, _chunks(chosen, _CHOSEN_SHARE), precision)

    return _on_cpu(in_chunks, jnp.where(chosen[:, None], values, 0), kernel, precision)


def product_of_copies(
    values: Float[Array, "m k"], kernel: Float[Array, "k n"], original: Int[Array, " m"], precision: str
) -> Float[Array, "m n"]:
    """`product`, where each row is a copy of its `original` row. On a CPU that one gets its copies' gradients too."""

    def in_chunks(values: Array, kernel: Array) -> Array:
        chunks = _chunks(original == jnp.arange(len(original)), _DISTINCT_SHARE)
        return _product_in_chunks(values, kernel, chunks, precision).at[original].get(mode="promise_in_bounds")

    return _on_cpu(in_chunks, values, kernel, precision)


def _on_cpu(in_chunks: Callable[[Array, Array], Array], values: Array, kernel: Array, precision: str) -> Array:
    """An accelerator would stop to tell its host how many chunks there are."""
    return jax.lax.platform_dependent(values, kernel, cpu=in_chunks, default=partial(product, precision=precision))


def _chunks(chosen: Bool[Array, " m"], share: float) -> Chunks:
    """Shapes are fixed, so the chosen rows go in equal chunks, which are filled up with a place past the end."""
    size = math.ceil(share * len(chosen))
    (rows,) = jnp.nonzero(chosen, size=size * math.ceil(1 / share), fill_value=len(chosen))
    return rows.reshape(-1, size), -(-chosen.sum() // size)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def _product_in_chunks(values: Array, kernel: Array, chunks: Chunks, precision: str) -> Array:
    return _map_rows(times, values, kernel, chunks, kernel.shape[1], precision)


def _backward_in_chunks(precision: str, operands: tuple[Array, Array, Chunks], cotangent: Array) -> tuple:
    values, kernel, chunks = operands

    def add(total: Array, rows: Int[Array, " row"]) -> Array:
        return total + outer_sum(_taken(values, rows), _taken(cotangent, rows), precision)

    backward = _map_rows(_times_transposed, cotangent, kernel, chunks, len(kernel), precision)
    return backward, _over_chunks(add, jnp.zeros_like(values, shape=kernel.shape), chunks), None


_product_in_chunks.defvjp(lambda *operands: (_product_in_chunks(*operands), operands[:3]), _backward_in_chunks)


def _map_rows(multiply: Callable, values: Array, kernel: Array, chunks: Chunks, width: int, precision: str) -> Array:
    kernel = kernel.astype(precision)

    def fill(result: Array, rows: Int[Array, " row"]) -> Array:
        return result.at[rows].set(multiply(_taken(values, rows), kernel, precision), mode="drop")

    return _over_chunks(fill, jnp.zeros_like(values, shape=(len(values), width)), chunks)


def _over_chunks(update: Callable[[Array, Array], Array], result: Array, chunks: Chunks) -> Array:
    rows, used = chunks
    # The first chunk is often the only one, and outside the loop it need not be added to zeros.
    return jax.lax.fori_loop(1, used, lambda index, result: update(result, rows[index]), update(result, rows[0]))


def _taken(values: Array, rows: Int[Array, " row"]) -> Array:
    return jnp.take(values, rows, axis=0, fill_value=0)
