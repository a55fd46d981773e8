"""An epoch of each paper's model beside tuned PyTorch, and what validation and saving add to it."""

import functools
import re
import statistics
from collections.abc import Iterator
from typing import Any

from bench import Bench
from measure import Measured, train_slotjax, train_torch, warm_seconds
from rows import SECONDS, SHARE, Comparison, Figure, Limit, Row

_DATASETS = {"snips_adv": "snips", "atis_delex": "atis", "default": "snips"}


def epoch(config: str, bench: Bench) -> Iterator[Row]:
    corpus, epochs = bench.corpus(_DATASETS[config]), bench.options.epochs
    history, peer = train_torch(bench.python("torch"), config, corpus, epochs, bench.scratch)
    ours, theirs = epoch_figure(*_trained(config, bench)), epoch_figure(history, peer)
    yield Comparison(f"An epoch of `{config}.py`", SECONDS, ours, "PyTorch", theirs, 2)


def overhead(bench: Bench) -> Iterator[Row]:
    """The time between two epochs' log lines that is not steps. Early epochs mostly save, so this errs high."""
    for config in _DATASETS:
        history, run = _trained(config, bench)
        ends = [moment for moment, line in run.logged if re.match(r"Epoch \d+:", line)]
        periods = zip(ends[:-1], ends[1:], history[1:], strict=True)
        share = statistics.median(100 * ((end - start) / entry["seconds"] - 1) for start, end, entry in periods)
        yield Limit(
            f"Validation and saving, added to an epoch of `{config}.py`", SHARE, Figure(share, run.gigabytes), 8
        )


def epoch_figure(history: list[Any], run: Measured) -> Figure:
    return Figure(warm_seconds(history), run.gigabytes, f"first {history[0]['seconds']:.1f}")


@functools.cache
def _trained(config: str, bench: Bench) -> tuple[list[Any], Measured]:
    corpus = bench.corpus(_DATASETS[config])
    options = [f"--data={bench.files(corpus)}", f"--config.train.epochs={bench.options.epochs}"]
    if corpus.open_slots:
        present = {tag[2:] for example in corpus.train for tag in example.tags}
        options.append(f"--config.data.open_slots={','.join(present.intersection(corpus.open_slots))}")
    metrics, run = train_slotjax(config, bench.scratch / config, *options, *bench.overrides)
    return metrics["history"], run
