"""Runs a side of a benchmark in its own process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, NamedTuple

import slotjax

SLOTJAX = (sys.executable, "-m", "slotjax.main")
SIDES = Path(__file__).with_name("sides")
# glibc keeps freed memory, as it does in slotjax's training, and NumPy's threads leave the cores to PyTorch's.
PEER_SETTINGS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30), "OPENBLAS_NUM_THREADS": "1"}

_WATCH = (sys.executable, "-IS", Path(__file__).with_name("watch.py"))

# Each line with the seconds from the start of its process.
Lines = list[tuple[float, str]]


class Failure(SystemExit):
    """A side did not finish. Unless it is caught, the benchmark ends with its message."""


class Measured(NamedTuple):
    printed: Lines
    logged: Lines
    seconds: float
    gigabytes: float

    @property
    def output(self) -> str:
        return "".join(line for _, line in self.printed)

    @property
    def result(self) -> Any:
        return json.loads(self.output)


def measure(*command: Any, env: Mapping[str, str] | None = None, stdout: int | IO = subprocess.PIPE) -> Measured:
    with tempfile.NamedTemporaryFile("r") as report, ThreadPoolExecutor() as pool:
        words, environment = list(map(str, (*_WATCH, report.name, *command))), {**os.environ, **(env or {})}
        with subprocess.Popen(words, stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8", env=environment) as run:
            streams = list(pool.map(_stamped, (run.stdout or (), run.stderr)))
        if run.returncode:
            raise Failure(f"Failed: {' '.join(map(str, command))}\n{''.join(line for _, line in streams[1][-20:])}")
        started, ended, kilobytes = map(float, report.read().split())
    printed, logged = ([(moment - started, line) for moment, line in stream] for stream in streams)
    return Measured(printed, logged, ended - started, kilobytes * 1024 / 1e9)


def warm_seconds(history: Sequence[Mapping[str, Any]]) -> float:
    """The median epoch after the first, in which slotjax compiles and PyTorch warms up."""
    return statistics.median(epoch["seconds"] for epoch in history[1:])


def train_slotjax(
    config: str, workdir: Path, *options: str, env: Mapping[str, str] | None = None
) -> tuple[dict[str, Any], Measured]:
    """The real command, and its metrics.json."""
    measured = measure(*SLOTJAX, f"--config={config}", f"--workdir={workdir}", "--overwrite", *options, env=env)
    return json.loads((workdir / "metrics.json").read_bytes()), measured


def train_torch(
    python: str, config: str, corpus: slotjax.Corpus, epochs: int, scratch: Path
) -> tuple[list[Any], Measured]:
    data, side = write_examples(scratch / "train.jsonl", corpus.train), SIDES / "torch_epochs.py"
    measured = measure(python, side, config, data, epochs, *corpus.open_slots or (), env=PEER_SETTINGS)
    return measured.result, measured


def write_examples(path: Path, examples: Iterable[slotjax.Example]) -> Path:
    rows = ({"tokens": example.tokens, "tags": example.tags, "intent": example.intent} for example in examples)
    return write_lines(path, map(json.dumps, rows))


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)
    return path


def _stamped(lines: Iterable[str]) -> Lines:
    return [(time.monotonic(), line) for line in lines]
