"""From the start of the command to a saved Snips model, with nothing compiled, beside CRFsuite on the same files."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import Bench
from measure import Measured, train_slotjax, write_lines
from rows import SECONDS, Comparison, Figure, Row

import slotjax

# The target is set against CRFsuite's default algorithm. Its online one is shown as the quickest way to a model.
_ALGORITHMS = {"CRFsuite, L-BFGS": ("lbfgs", 100, 2), "CRFsuite, passive-aggressive": ("pa", 10, None)}


def first_model(bench: Bench) -> Iterator[Row]:
    """slotjax's time includes validation, calibration and scoring the test split. CRFsuite's is training alone."""
    corpus, config = bench.corpus("snips"), bench.options.fast_config
    folder = bench.files(corpus)
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(("JAX_COMPILATION_CACHE_DIR", "XDG_CACHE_HOME"), empty)
        metrics, run = train_slotjax(config, bench.scratch / "first", f"--data={folder}", *bench.overrides, env=caches)
    ours = Figure(
        run.seconds, run.gigabytes, f"test F1 {metrics['test']['f1']:.2f}, valid {metrics['valid']['f1']:.2f}"
    )

    texts = write_lines(bench.scratch / "test.txt", (example.text for example in corpus.test))
    for peer, (algorithm, _, target) in _ALGORITHMS.items():
        model = bench.scratch / algorithm
        run = train_crfsuite(bench, model, peer)
        records = [json.loads(line) for _, line in bench.side("crfsuite", "lines", model, texts, 1).printed]
        theirs = Figure(run.seconds, run.gigabytes, f"test F1 {slotjax.score(corpus.test, records)['f1']:.2f}")
        yield Comparison(f"Start to a saved Snips model, `{config}`, empty cache", SECONDS, ours, peer, theirs, target)


def train_crfsuite(bench: Bench, model: Path, peer: str = "CRFsuite, L-BFGS") -> Measured:
    """L-BFGS by default, whose sparse model tags faster."""
    data = bench.files(bench.corpus("snips")) / "train.jsonl"
    return bench.side("crfsuite", "train", model, data, *_ALGORITHMS[peer][:2])
