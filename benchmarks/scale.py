"""How each command, and the Python call behind it, grows with its input in time and memory.

A command's time includes its start, and a call's leaves out imports and loading the model. Training is one epoch.
"""

import dataclasses
import itertools
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import Bench
from measure import SIDES, SLOTJAX, measure, train_slotjax, write_examples, write_lines
from rows import markdown, number

import slotjax

# Few tags, many tags, and long sentences.
DATASETS = ("mit_restaurant", "large", "mit_movie_trivia")

_SIZES = (1, 1000, 100_000)
_VALIDATION_SENTENCES = 200
_ONE_EPOCH = "--config.train.epochs=1"


def scale(bench: Bench) -> Iterator[str]:
    """A table for each dataset."""
    largest = bench.options.largest or (300 if bench.options.quick else 1_000_000)
    sizes = [*(size for size in _SIZES if size < largest), largest]
    for name in bench.options.datasets:
        corpus = bench.corpus(name)
        model = bench.kept(f"slotjax-{name}", lambda path, corpus=corpus: _train(bench, corpus, path))
        columns = [dict(_cells(bench, corpus, model, size)) for size in sizes]
        tags = 2 * len({tag[2:] for example in corpus.train for tag in example.tags if tag != "O"}) + 1
        words = sum(len(example.tokens) for example in corpus.train) / len(corpus.train)
        header = [f"{name}: {tags} tags, {words:.0f} words", *(f"{size:,}: µs a sentence, GB" for size in sizes)]
        yield markdown(header, ([work, *(column[work] for column in columns)] for work in columns[0]))


def _train(bench: Bench, corpus: slotjax.Corpus, path: Path) -> None:
    train_slotjax("default", path, f"--data={bench.files(corpus)}", _ONE_EPOCH)


def _cells(bench: Bench, corpus: slotjax.Corpus, model: Path, size: int) -> Iterator[tuple[str, str]]:
    folder, workdir = bench.scratch, bench.scratch / "scale"
    data = write_examples(folder / "data.jsonl", _grown(corpus.train, size))
    valid = write_examples(folder / "valid.jsonl", corpus.valid[:_VALIDATION_SENTENCES])
    texts = write_lines(folder / "texts.txt", (example.text for example in _grown(corpus.train, size)))
    columns = write_lines(folder / "columns.txt", map(_scored_columns, _grown(corpus.train, size)))
    arguments = {
        "train": (
            [f"--data={data}", f"--valid={valid}", f"--workdir={workdir}", "--overwrite", _ONE_EPOCH],
            [data, workdir, valid],
        ),
        "predict": ([f"--input={texts}", f"--model={model}"], [texts, model]),
        "evaluate": ([f"--data={data}", f"--model={model}"], [data, model]),
        "convert": ([data], [data]),
        "inspect": ([data], [data]),
        "score": ([columns], [columns]),
    }
    for name, (for_command, for_call) in arguments.items():
        print(f"{name}: {size:,} sentences", file=sys.stderr)
        run = measure(*SLOTJAX, name, *for_command, stdout=subprocess.DEVNULL)
        yield f"`slotjax {name}`", f"{number(1e6 * run.seconds / size)}, {run.gigabytes:.2f}"
        run = measure(sys.executable, SIDES / "slotjax_calls.py", name, *for_call)
        yield f"{name} in Python", f"{number(1e6 * run.result / size)}, {run.gigabytes:.2f}"


def _grown(examples: Sequence[slotjax.Example], size: int) -> Iterator[slotjax.Example]:
    """Each further copy of the data has its own slot words, so that the vocabulary grows too."""
    for copy, example in itertools.islice(((copy, each) for copy in itertools.count() for each in examples), size):
        ending = "".join(chr(ord("a") + int(digit)) for digit in str(copy)) if copy else ""
        words = [word + ending * (tag != "O") for word, tag in zip(example.tokens, example.tags, strict=True)]
        yield dataclasses.replace(example, text=" ".join(words), tokens=words)


def _scored_columns(example: slotjax.Example) -> str:
    return "".join(f"{word} {tag} {tag}\n" for word, tag in zip(example.tokens, example.tags, strict=True))
