"""A recipe on some sentences: its first state, the batches of each epoch, and the compiled step."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from slotjax.data.batching import Batch, Plan, choose_widths, in_shuffled_runs, training_plans
from slotjax.data.codec import part_of
from slotjax.data.words import WordFeatures
from slotjax.devices import AXIS, Pmapped
from slotjax.epochs import Call, Epoch, batches_of
from slotjax.recipe import Recipe
from slotjax.records import Example
from slotjax.seam import Params
from slotjax.step import TrainState, TrainStep, init_params, init_state, make_train_step, repeated


class Training:
    """For one or more seeds at once."""

    def __init__(self, recipe: Recipe, examples: Sequence[Example], seeds: Sequence[int]) -> None:
        self._recipe, self._seeds = recipe, seeds
        self._examples = [*recipe.codec.tokenizer.for_training(examples), *recipe.extra_examples]
        self._encoded = recipe.codec.encode(self._examples)
        self._widths = choose_widths(self._encoded.lengths(), recipe.buckets)
        steps = repeated(
            make_train_step(
                recipe.model,
                recipe.objective,
                recipe.optimizer,
                # A sum over one device would still copy the gradients.
                axis_name=AXIS if jax.device_count() > 1 else None,
                sparse_rows=recipe.sparse_rows,
                average=recipe.average,
                skip_empty=len(seeds) > 1 or recipe.steps_per_call > 1,
            )
        )
        for_seeds = jax.vmap(steps) if len(seeds) > 1 else _for_one_seed(steps)
        self._step = Pmapped(lambda state, *call: for_seeds(state, batches_of(Call(*call))), row_axis=2)

    def step(self, state: TrainState, call: Call) -> tuple[TrainState, dict[str, jax.Array]]:
        """The state is donated: do not use it after the call."""
        return self._step(state, *call)

    def compile(self, state: TrainState, epoch: Epoch) -> None:
        """Compiles the epoch's shapes side by side. `step` would take them one after another, on few of the cores."""
        with ThreadPoolExecutor() as pool:
            compiling = [pool.submit(self._step.lower(state, *call).compile) for call in epoch.one_of_each_shape()]
        for each in compiling:
            each.result()

    def first_state(self) -> TrainState:
        """With several seeds, each array has a first axis for them."""
        recipe, lengths = self._recipe, self._encoded.lengths()
        sample = self._encoded.batch(Plan(np.array([lengths.argmin()]), 1, int(lengths.min()) + 1))
        # It runs once, so it gains more from compiling quickly than from running quickly.
        fresh = jax.jit(init_params, static_argnums=0, compiler_options={"xla_backend_optimization_level": 1})
        states = [
            init_state(recipe.initialize(fresh(recipe.model, sample, seed), seed), recipe.optimizer, seed)
            for seed in self._seeds
        ]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *states) if len(states) > 1 else states[0]

    def params_of(self, state: TrainState, index: int) -> Params:
        return jax.tree.map(lambda leaf: leaf[index], state.params) if len(self._seeds) > 1 else state.params

    def epoch(self, number: int) -> Epoch:
        """A function of the seeds and the number alone."""
        recipe, encodings, runs = self._recipe, [], []
        for seed in self._seeds:
            encoded, rng = self._encoded, np.random.default_rng([seed, number])
            if recipe.augment is not None:
                encoded = recipe.codec.encode(recipe.augment(self._examples, rng))
            if recipe.word_dropout and (features := part_of(recipe.codec.features, WordFeatures)):
                encoded = encoded._replace(inputs=features.drop_words(encoded.inputs, recipe.word_dropout, rng))
            plans = training_plans(encoded.lengths(), recipe.batch_size, self._widths, rng)
            # The seed decides who shares a batch, but not the order of the shapes, so that seeds can keep in step.
            runs.append(in_shuffled_runs(plans, recipe.steps_per_call, np.random.default_rng([2**31, number])))
            encodings.append(encoded)
        return Epoch(encodings, runs, resident=recipe.steps_per_call > 1)


def _for_one_seed(steps: TrainStep) -> TrainStep:
    """Not `vmap`, which would turn the matrix products into slower, batched ones."""

    def step(state: TrainState, batches: Batch) -> tuple[TrainState, dict[str, jax.Array]]:
        state, terms = steps(state, jax.tree.map(lambda array: array[0], batches))
        return state, jax.tree.map(lambda term: term[None], terms)

    return step
