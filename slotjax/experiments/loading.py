"""Experiments by name or from a user's file."""

import os

from slotjax import scripts
from slotjax.errors import SlotjaxError
from slotjax.experiments.definition import Experiment


def shipped_experiments() -> dict[str, Experiment]:
    from slotjax_configs._experiments import EXPERIMENTS  # That module imports this package.

    return {experiment.name: experiment for experiment in EXPERIMENTS}


def load_experiment(name: str) -> Experiment:
    """`name` is a Python file with a `get_experiment`, or a shipped experiment."""
    if not os.path.isfile(name):
        if name not in (shipped := shipped_experiments()):
            raise SlotjaxError(
                f"{name} is no file and no shipped experiment. Choose from: {', '.join(shipped)}. "
                "For a config, use --config."
            )
        return shipped[name]
    with scripts.running(name) as names:
        experiment = names.get("get_experiment", lambda: None)()
    if not isinstance(experiment, Experiment):
        raise SlotjaxError(
            f"{name}: define get_experiment(), which returns an Experiment. Or give it as --config or --results."
        )
    return experiment
