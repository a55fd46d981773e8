"""Checks an accelerator's results against the CPU's, and times the papers' models beside PyTorch with cuDNN.

    python benchmarks/gpu.py [--peer-python=PYTHON_WITH_TORCH] [--config.KEY=VALUE ...]

It exits with 1 if the results differ. With JAX_PLATFORMS=cpu both sides are the CPU, which only tests the script.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measure import measure, train_slotjax, train_torch, warm_seconds

import slotjax
from slotjax.commands.tables import table

DATASETS = {"snips_adv": "snips", "atis_delex": "atis"}
ON_CPU = {"JAX_PLATFORMS": "cpu"}
# Rounding differences grow during training until two runs are as far apart as two seeds.
LOSS_TOLERANCE, F1_TOLERANCE = 0.02, 1.5
CONFIDENCE_TOLERANCE = 0.001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--seeds", type=int, default=16)
    arguments, overrides = parser.parse_known_args()
    print(measure(sys.executable, "-c", "import jax; print(jax.devices()[0].device_kind)").output, flush=True)
    options = ["--config.train.steps_per_call=8", f"--config.train.epochs={arguments.epochs}", *overrides]

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        folder, times, peers, runs = Path(name), [], {}, {}
        cold = {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
        for config, dataset in DATASETS.items():
            history, _ = train_torch(arguments.peer_python, config, slotjax.load_corpus(dataset), 3, folder)
            peers[config] = warm_seconds(history)
            runs[config], _ = train_slotjax(config, folder / config, *options, env=cold)
            times.append(_timed(config, 1, runs[config], peers[config]))

        # The CPU's runs share the host with the timing of many seeds, which can only count against slotjax.
        on_cpu = {each: pool.submit(train_slotjax, each, folder / "cpu" / each, *options, env=ON_CPU) for each in runs}
        many, _ = train_slotjax("snips_adv", folder / "many", *options, f"--seeds=0-{arguments.seeds - 1}", env=cold)
        times.append(_timed("snips_adv", arguments.seeds, many["seeds"]["0"], peers["snips_adv"]))
        print(table(["", "seeds", "first epoch, s", "later, s", "PyTorch, s", "ratio"], times), end="\n\n", flush=True)

        references = {config: run.result()[0] for config, run in on_cpu.items()}
        checks = _training_gaps("snips_adv among many seeds", many["seeds"]["0"], references["snips_adv"])
        # This process takes the accelerator only now that the others have ended.
        for config, run in runs.items():
            checks += _training_gaps(config, run, references[config]) + _tagging_gaps(folder / "cpu" / config)

    print(table(["Against the CPU", "gap", "limit"], [[what, f"{gap:.4f}", str(limit)] for what, gap, limit in checks]))
    if any(gap > limit for _, gap, limit in checks):
        sys.exit("The accelerator's results differ from the CPU's.")


def _timed(config: str, seeds: int, run: dict[str, Any], peer_seconds: float) -> list[Any]:
    """PyTorch would train the seeds one after another."""
    ours, theirs = warm_seconds(run["history"]), seeds * peer_seconds
    return [config, seeds, run["history"][0]["seconds"], ours, theirs, theirs / ours]


def _training_gaps(name: str, run: dict[str, Any], cpu: dict[str, Any]) -> list[tuple[str, float, float]]:
    return [
        (f"{name}: first loss, relative", abs(run["train_loss"][0] / cpu["train_loss"][0] - 1), LOSS_TOLERANCE),
        (f"{name}: validation F1", abs(run["valid"]["f1"] - cpu["valid"]["f1"]), F1_TOLERANCE),
    ]


def _tagging_gaps(run: Path) -> list[tuple[str, float, float]]:
    """A model from the CPU tags its test sentences again on the accelerator."""
    wanted = list(map(json.loads, (run / "predictions" / "test.jsonl").read_bytes().splitlines()))
    given = slotjax.load(run).predict([record["tokens"] for record in wanted])
    alike = [(ours, cpu) for ours, cpu in zip(given, wanted, strict=True) if ours["tags"] == cpu["tags"]]
    spans = (pair for ours, cpu in alike for pair in zip(ours["slots"], cpu["slots"], strict=True))
    gap = max((abs(ours["confidence"] - cpu["confidence"]) for ours, cpu in spans), default=0)
    return [
        (f"{run.name}: sentences with other tags", len(wanted) - len(alike), 0),
        (f"{run.name}: confidences", gap, CONFIDENCE_TOLERANCE),
    ]


if __name__ == "__main__":
    main()
