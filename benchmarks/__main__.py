"""Times slotjax beside its peers on Linux, each side in its own process on the same cores, and prints one table.

    python -m benchmarks [PART ...] [--quick] [--config.KEY=VALUE ...]

Without parts, all but `scale` run. Settings go to slotjax's training in the epochs, `overhead` and `first_model`.
Memory is the peak of a side's largest process. Delete the cache's `models` folder when a recipe's network changes.
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

# As `python benchmarks` and `python benchmarks/gpu.py` have it.
sys.path.insert(0, str(Path(__file__).parent))

import bert
import epochs
import scale
import tagging
from bench import Bench
from environments import PACKAGES, hardware, versions
from first_model import first_model
from measure import Failure
from rows import HEADER, markdown

PARTS = {
    "snips_adv": partial(epochs.epoch, "snips_adv"),
    "atis_delex": partial(epochs.epoch, "atis_delex"),
    "overhead": epochs.overhead,
    "first_model": first_model,
    "bulk": tagging.bulk,
    "command": tagging.command,
    "single": tagging.single,
    "start": tagging.start,
    "minilm_epoch": partial(bert.fine_tuning, bert.MINILM),
    "minilm_tagging": partial(bert.tagging, bert.MINILM),
    "bert_tagging": partial(bert.tagging, bert.BERT_BASE),
    "scale": scale.scale,
}


def main() -> None:
    options, overrides = _parse()
    os.sched_setaffinity(0, options.cores)
    os.environ.update(
        JAX_PLATFORMS="cpu",
        CUDA_VISIBLE_DEVICES="",
        JAX_COMPILATION_CACHE_DIR=str(options.cache / "compiled"),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    )
    rows, tables, failed = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, overrides, Path(scratch))
        for name in options.parts:
            print(f"Running {name}.", file=sys.stderr)
            try:
                for result in PARTS[name](bench):
                    if isinstance(result, str):
                        tables.append(result)
                    else:
                        rows.append(result.cells())
            except Failure as failure:  # The other parts' minutes should not be lost.
                print(failure, file=sys.stderr)
                failed.append(name)
    software = [versions(sys.executable, "slotjax", "jax", "flax")]
    software += [versions(python, *PACKAGES[name]) for name, python in bench.pythons.items()]
    footer = f"{hardware()}; {'; '.join(software)}." + " Toy sizes: these figures mean nothing." * options.quick
    print(*[markdown(HEADER, rows)] * bool(rows), *tables, footer, sep="\n\n")
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}.")


def _parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        "benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "slotjax", "benchmarks")
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    add("--quick", action="store_true", help="toy sizes, to try the command")
    add("--cores", type=_cores, default=os.sched_getaffinity(0), metavar="0,1", help="(default: all that it may use)")
    add("--processes", type=int, metavar="N", help="workers of a peer's second form in bulk (default: one a core)")
    add("--cache", type=Path, default=cache, metavar="DIR", help="for models and environments (default: %(default)s)")
    for name, packages in PACKAGES.items():
        add(f"--{name}-python", metavar="PYTHON", help=f"has {', '.join(packages)} (default: one is made with uv)")
    add("--model", type=Path, metavar="DIR", help="a Snips run of default.py to tag with (default: a brief one)")
    add("--fast-config", default="fast", metavar="NAME", help="for first_model (default: fast)")
    add("--epochs", type=int, default=3, metavar="N", help="the median of all but the first counts (default: 3)")
    add("--rounds", type=int, default=1, metavar="N", help="turns of each side in tagging (default: 1)")
    add("--precision", type=_names, default=["float32"], metavar="float32,bfloat16", help="of the pretrained encoders")
    add("--largest", type=int, metavar="N", help="sentences, for scale (default: a million)")
    add("--datasets", type=_names, default=scale.DATASETS, metavar=",".join(scale.DATASETS), help="for scale")
    overrides = [word for word in sys.argv[1:] if word.startswith("--config.")]
    options = parser.parse_intermixed_args([word for word in sys.argv[1:] if word not in overrides])
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}. Choose from: {', '.join(PARTS)}.")
    if options.epochs < 2 or options.rounds < 1:
        parser.error("give at least 2 epochs and 1 round.")
    options.parts = options.parts or [name for name in PARTS if name != "scale"]
    options.processes = options.processes or len(options.cores)
    return options, overrides


def _names(text: str) -> list[str]:
    return text.split(",")


def _cores(text: str) -> set[int]:
    return set(map(int, _names(text)))


if __name__ == "__main__":
    main()
