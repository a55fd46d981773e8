"""Training losses. They see a model only through the seam, and work under `jit`, `grad` and `vmap`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, get_args

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from slotjax.data.batching import Batch
from slotjax.errors import check_among
from slotjax.seam import Features, Params, linear_stage_of, losses_of, sentence_keys, training_rngs

Scalar = Float[Array, ""]
Vectors = Float[Array, "batch row width"]
RowMask = Bool[Array, "batch row"]
# The loss summed over the batch, and its named terms.
Loss = tuple[Scalar, dict[str, Scalar]]
SlotFilter = Literal["open", "all"]
Norm = Literal["word", "sentence"]


class Objective(Protocol):
    def __call__(self, params: Params, model: nn.Module, batch: Batch, key: PRNGKeyArray) -> Loss: ...


@dataclass(frozen=True)
class Plain:
    """The model's own loss."""

    def __call__(self, params: Params, model: nn.Module, batch: Batch, key: PRNGKeyArray) -> Loss:
        stages = _Stages(params, model, batch, key)
        return stages.loss(params, stages.projected.values)


@dataclass(frozen=True)
class _Perturbed:
    epsilon: float = 1.0
    alpha: float = 0.5
    slots: SlotFilter = "open"
    norm: Norm = "word"

    def __post_init__(self) -> None:
        check_among(get_args(SlotFilter), [self.slots], "choice of slots")
        check_among(get_args(Norm), [self.norm], "norm")

    def perturbation(self, direction: Vectors, features: Features, batch: Batch) -> Vectors:
        """`direction` scaled to norm epsilon (Eq. 2), then kept only on the words of the chosen slots."""
        unit = _unit(direction, features.mask, axes=(2,) if self.norm == "word" else (1, 2))
        return jnp.where(self._chosen(features, batch)[..., None], self.epsilon * unit, 0)

    def _chosen(self, features: Features, batch: Batch) -> RowMask:
        words = batch.targets["open"] if self.slots == "open" else batch.targets["tags"] > 0
        return jnp.take_along_axis(words, features.word, axis=1) & features.mask

    def _mixed(self, clean: Loss, direction: Vectors, stages: _Stages) -> Loss:
        """Eq. 3."""
        params, features, batch = stages.params, stages.features, stages.batch
        push = stages.change(self.perturbation(direction, features, batch), self._chosen(features, batch))
        perturbed, _ = stages.loss(params, stages.projected.values + push)
        return self.alpha * clean[0] + (1 - self.alpha) * perturbed, {**clean[1], "perturbed": perturbed}


@dataclass(frozen=True)
class FGV(_Perturbed):
    """Adversarial decoupling (Yan et al. 2020): slot words move along the gradient of the loss.

    `epsilon` is the step's norm, for each word or the whole sentence (`norm`). `alpha` weighs the clean loss.
    `slots` chooses the words of open-vocabulary slots or of all slots.
    """

    def __call__(self, params: Params, model: nn.Module, batch: Batch, key: PRNGKeyArray) -> Loss:
        stages = _Stages(params, model, batch, key)
        point, features = (params, stages.projected.values), stages.features
        (clean, terms), gradients = jax.value_and_grad(stages.loss, (0, 1), has_aux=True)(*jax.lax.stop_gradient(point))
        # The chain rule's last link takes the gradient back to the embeddings, for the rows that need it.
        needed = self._chosen(features, batch) if self.norm == "word" else features.mask
        direction = jax.grad(lambda moved: jnp.vdot(stages.change(moved, needed, fixed=True), gradients[1]))
        # The pass that found the direction also found the clean loss's gradient: reuse it.
        reused = _with_gradient(clean, point, gradients), terms
        return self._mixed(reused, direction(jnp.zeros_like(features.values)), stages)


@dataclass(frozen=True)
class RandomNoise(_Perturbed):
    """The baseline of Kim et al. 2019: like `FGV`, in a Gaussian direction."""

    slots: SlotFilter = "all"

    def __call__(self, params: Params, model: nn.Module, batch: Batch, key: PRNGKeyArray) -> Loss:
        stages = _Stages(params, model, batch, key)
        keys = sentence_keys(jax.random.split(key)[0], batch.inputs)
        noise = jax.vmap(lambda key: jax.random.normal(key, stages.features.values.shape[1:]))(keys)
        return self._mixed(stages.loss(params, stages.projected.values), noise, stages)


class _Stages:
    """A model on one batch, cut after its embeddings and after its linear stage. Each call draws the same dropout."""

    def __init__(self, params: Params, model: nn.Module, batch: Batch, key: PRNGKeyArray) -> None:
        self.params, self.batch = params, batch
        self._model, self._rngs = model, training_rngs(key, batch.inputs)
        self.features: Features = self._apply(params, "embed", batch.inputs)
        self.projected: Features = self._apply(params, linear_stage_of, self.features, batch.inputs)

    def change(self, added: Vectors, rows: RowMask, fixed: bool = False) -> Vectors:
        """What an addition to some rows of the embeddings adds to their projection."""
        params = jax.lax.stop_gradient(self.params) if fixed else self.params
        features = self.features._replace(values=added, mask=rows)
        return self._apply(params, linear_stage_of, features, self.batch.inputs, True).values

    def loss(self, params: Params, projected: Vectors) -> Loss:
        losses = self._apply(params, losses_of, self.projected._replace(values=projected), *self.batch)
        real = self.batch.inputs["mask"].any(axis=1)
        terms = {name: jnp.where(real, loss, 0).sum() for name, loss in losses.items()}
        return jnp.stack(list(terms.values())).sum(), terms

    def _apply(self, params: Params, method: str | Callable, *arguments: Any) -> Any:
        return self._model.apply({"params": params}, *arguments, method=method, rngs=self._rngs)


def _unit(vectors: Vectors, mask: RowMask, axes: tuple[int, ...]) -> Vectors:
    # A well-fitted sentence has gradients whose squares underflow, so lift them first.
    lifted = jnp.where(mask[..., None], vectors, 0)
    lifted = lifted / jnp.maximum(jnp.abs(lifted).max(axes, keepdims=True), 1e-30)
    return lifted * jax.lax.rsqrt(jnp.maximum(jnp.square(lifted).sum(axes, keepdims=True), 1e-30))


@jax.custom_vjp
def _with_gradient(value: Scalar, point: Any, gradient: Any) -> Scalar:
    """`value`, whose gradient with respect to `point` is already known."""
    return value


_with_gradient.defvjp(
    lambda value, point, gradient: (value, gradient),
    lambda gradient, scale: (None, jax.tree.map(lambda leaf: scale * leaf, gradient), None),
)
