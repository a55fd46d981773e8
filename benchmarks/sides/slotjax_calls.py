"""The Python call behind each command, on a file of its input. It prints the seconds, which leave imports out.

python slotjax_calls.py COMMAND FILE [MODEL | WORKDIR VALID_FILE]
"""

import collections
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from etils import epath
from jobs import timed

import slotjax

Call = Callable[[], Any]


def train(file: str, workdir: str, valid: str) -> Call:
    config, build, run = slotjax.load_config("default", {"train.epochs": 1}), slotjax.build_recipe, slotjax.train
    return lambda: run(build(config, corpus := slotjax.load_corpus(file, valid)), corpus, workdir, overwrite=True)


def predict(file: str, model: str) -> Call:
    predictor = slotjax.load(model)

    def stream() -> None:
        with Path(file).open(encoding="utf-8") as lines:
            collections.deque(predictor.stream(line.rstrip("\n") for line in lines), 0)

    return stream


def evaluate(file: str, model: str) -> Call:
    predictor = slotjax.load(model)
    return lambda: slotjax.score(examples := slotjax.read_examples(file), predictor.predict(examples))


def convert(file: str) -> Call:
    read = slotjax.read_examples
    return lambda: collections.deque((example.record() for example in read(file)), 0)


def inspect(file: str) -> Call:
    from slotjax.corpora import load_corpus
    from slotjax.inspection import inspect_corpus

    return lambda: inspect_corpus(load_corpus(file))


def score(file: str) -> Call:
    from slotjax.conlleval import score_columns
    from slotjax.data.reading import open_source

    return lambda: score_columns(open_source(epath.Path(file), slotjax.ReadOptions()))


if __name__ == "__main__":
    calls = {call.__name__: call for call in (train, predict, evaluate, convert, inspect, score)}
    print(timed(calls[sys.argv[1]](*sys.argv[2:]))[0])
