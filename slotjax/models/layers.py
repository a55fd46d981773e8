"""Small layers that embedders, encoders and heads share."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from slotjax.models.products import product, product_of_copies, product_of_repeats, product_of_rows
from slotjax.seam import TABLE, Arrays, Features, Params

# Tables are filled up to a multiple, so that nearly equal vocabularies, as of several seeds, share compiled programs.
_ROW_MULTIPLE = 512


class LookedUp(Features):
    """Rows of a table as they were read, so that one `original` row can stand for all with its id, also backwards.

    That is no field, so features that are made from these, by `_replace` or by a JAX transformation, lack it.
    """

    original: Int[Array, " batch*row"] | None = None


class Embedding(nn.Module):
    """An embedding table that trains row-sparsely. Give it the name of the input that indexes it."""

    size: int
    width: int
    # None is Xavier's uniform distribution.
    init_std: float | None = None

    @nn.compact
    def __call__(self, inputs: Arrays) -> Float[Array, "batch ... width"]:
        def fresh() -> Float[Array, "row width"]:
            init = nn.initializers.xavier_uniform() if self.init_std is None else nn.initializers.normal(self.init_std)
            drawn = init(self.make_rng("params"), (self.size, self.width))
            return jnp.pad(drawn, ((0, -self.size % _ROW_MULTIPLE), (0, 0)))

        # Not `self.param`, which checks the shape: the train step passes only the rows in use.
        table = self.variable("params", TABLE, fresh)
        ids: Int[Array, "batch ..."] = inputs[str(self.name)]
        return jnp.take(table.value, ids, axis=0, mode="clip")

    @nn.nowrap
    def originals(self, inputs: Arrays) -> Int[Array, " row"]:
        """For each of the flattened ids, the last place that has the same id."""
        ids, rows = jnp.ravel(inputs[str(self.name)]), len(self.get_variable("params", TABLE))
        return jnp.zeros(rows, int).at[ids].max(jnp.arange(len(ids)), mode="clip")[ids]


class Dropout(nn.Module):
    """Dropout whose mask for a sentence does not depend on how the batch is padded or divided among devices."""

    rate: float

    @nn.compact
    def __call__(self, values: Float[Array, "batch ..."], inputs: Arrays) -> Float[Array, "batch ..."]:
        stream = next(filter(self.has_rng, ("sentence", "dropout")), None)
        if self.rate == 0 or stream is None:
            return values
        # A hash of the key, the row and the unit. On a CPU, `jax.random` is a loop that is slow to compile and run.
        key = jax.random.key_data(self.make_rng(stream))
        rows = _scrambled(inputs["row"].astype(jnp.uint32) + key[0])
        units = _scrambled(jnp.arange(math.prod(values.shape[1:]), dtype=jnp.uint32) + key[1])
        draws = _scrambled(rows[:, None] + units[None]).reshape(values.shape)
        return jnp.where(draws >= jnp.uint32(self.rate * (2**32 - 1)), values * (1 / (1 - self.rate)), 0)


def _scrambled(numbers: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """MurmurHash3's finalizer."""
    numbers = (numbers ^ numbers >> 16) * jnp.uint32(0x85EBCA6B)
    numbers = (numbers ^ numbers >> 13) * jnp.uint32(0xC2B2AE35)
    return numbers ^ numbers >> 16


class Linear(nn.Module):
    """A dense layer with float32 parameters and sums, whose products may be bfloat16."""

    width: int
    precision: str = "float32"
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()
    # Whether many of its inputs are equal, as the vectors of words are.
    repeats: bool = False

    @nn.compact
    def __call__(
        self,
        values: Float[Array, "... inputs"],
        changed: Bool[Array, "..."] | None = None,
        original: Int[Array, " row"] | None = None,
    ) -> Float[Array, "... width"]:
        """With `changed`, `values` are an addition to those rows of an input, and the result adds to its output.

        `original` is that of `LookedUp` values.
        """
        kernel = self.param("kernel", self.kernel_init, (values.shape[-1], self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        rows = values.reshape(-1, values.shape[-1])
        if original is not None:
            outputs = product_of_copies(rows, kernel, original, self.precision) + bias[None]
        elif changed is None:
            outputs = (product_of_repeats if self.repeats else product)(rows, kernel, self.precision) + bias[None]
        else:
            outputs = product_of_rows(rows, kernel, changed.reshape(-1), self.precision)
        return outputs.reshape(*values.shape[:-1], self.width)


def rounded_kernels(params: Params, precision: str) -> Params:
    """Of `Linear` layers with this precision."""
    if precision == "float32":
        return params
    return jax.tree.map_with_path(
        lambda path, leaf: leaf.astype(precision) if path[-1].key == "kernel" else leaf, params
    )


def loop_precision(module: nn.Module, precision: str) -> str:
    """Outside training a recurrence stays float32, or a sentence's confidences would depend on its batch."""
    return precision if module.has_rng("sentence") else "float32"


def max_pool(features: Features) -> Float[Array, "batch width"]:
    pooled = jnp.where(features.mask[..., None], features.values, -1e9).max(axis=1)
    return jnp.where(features.mask.any(axis=1, keepdims=True), pooled, 0)


def cross_entropy(logits: Float[Array, "... class"], labels: Int[Array, "..."]) -> Float[Array, "..."]:
    # A comparison, not a gather, whose gradient would be a slow scatter.
    chosen = labels[..., None] == jax.lax.broadcasted_iota(jnp.int32, logits.shape, labels.ndim)
    return jax.nn.logsumexp(logits, axis=-1) - jnp.where(chosen, logits, 0).sum(axis=-1)
