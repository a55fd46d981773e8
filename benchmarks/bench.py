"""What the parts of one run share: its options, data, peers, and the models that are kept between runs."""

import dataclasses
import functools
import random
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from environments import PACKAGES, make_environment, versions
from measure import PEER_SETTINGS, SIDES, Failure, Measured, measure, write_examples, write_lines

import slotjax

_QUICK_SENTENCES = 200


class Bench:
    def __init__(self, options: Namespace, overrides: Sequence[str], scratch: Path) -> None:
        self.options, self.overrides, self.scratch = options, overrides, scratch
        self.pythons: dict[str, str] = {}

    def sample(self, items: Sequence[Any], count: int | None = None) -> list[Any]:
        """Always the same ones, and few in a quick run."""
        count = min(len(items), count or len(items), _QUICK_SENTENCES if self.options.quick else len(items))
        return random.Random(0).sample(list(items), count)

    def corpus(self, name: str, sentences: int | None = None) -> slotjax.Corpus:
        """With at most this many sentences in each split."""
        whole = _corpus(name)
        return dataclasses.replace(whole, **{key: self.sample(rows, sentences) for key, rows in whole.splits().items()})

    def files(self, corpus: slotjax.Corpus) -> Path:
        """A folder with a JSON Lines file for each split, until the next call."""
        folder = self.scratch / "corpus"
        folder.mkdir(exist_ok=True)
        for file in folder.iterdir():
            file.unlink()
        for split, examples in corpus.splits().items():
            write_examples(folder / f"{split}.jsonl", examples)
        return folder

    def texts(self, names: Iterable[str], count: int | None = None) -> tuple[Path, int]:
        """A file of distinct sentences from all splits of these datasets, and their number."""
        texts = {example.text for name in names for split in _corpus(name).splits().values() for example in split}
        chosen = self.sample(sorted(texts), count)
        return write_lines(self.scratch / "texts.txt", chosen), len(chosen)

    def model_path(self, name: str) -> Path:
        folder = self.options.cache / ("quick-models" if self.options.quick else "models")
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    def kept(self, name: str, train: Callable[[Path], Any]) -> Path:
        """A model that is needed only for tagging, and is trained once."""
        path = self.model_path(name)
        if not path.exists():
            print(f"Training {path}.", file=sys.stderr)
            partial = path.with_name(f"{name}.partial")
            train(partial)
            partial.rename(path)
        return path

    def python(self, environment: str) -> str:
        if environment not in self.pythons:
            given = getattr(self.options, f"{environment}_python")
            python = given or make_environment(environment, self.options.cache / f"{environment}-environment")
            if "torch" not in PACKAGES[environment] and versions(python, "torch"):
                raise Failure(f"{python} has torch, which slows spaCy's start. Give --spacy-python one without it.")
            self.pythons[environment] = python
        return self.pythons[environment]

    def side(self, name: str, *arguments: Any, one_thread: bool = False, **options: Any) -> Measured:
        """Runs a job of sides/NAME_side.py."""
        script = SIDES / f"{name}_side.py"
        if name == "slotjax":
            return measure(sys.executable, script, *arguments, **options)
        settings = PEER_SETTINGS | ({"OMP_NUM_THREADS": "1"} if one_thread else {})
        python = self.python("spacy" if name == "spacy" else "torch")
        return measure(python, script, *arguments, env=settings, **options)


@functools.cache
def _corpus(name: str) -> slotjax.Corpus:
    return slotjax.with_validation(slotjax.load_corpus(name))
