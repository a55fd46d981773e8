"""Fine-tuning and tagging with pretrained encoders, beside transformers on PyTorch in the same precision."""

import dataclasses
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bench import Bench
from epochs import epoch_figure
from measure import Measured, train_slotjax
from rows import SECONDS, Comparison, Figure, Row
from tagging import bulk_figure, compare_rates

import slotjax

_CONFIG = str(Path(__file__).with_name("bert_config.py"))
_TRAINING_SENTENCES, _VALIDATION_SENTENCES = 2000, 32


class Encoder(NamedTuple):
    title: str
    name: str
    # For the kept model, which need only find a likely number of spans.
    epochs: int
    tagged_sentences: int


MINILM = Encoder("MiniLM", "sentence-transformers/all-MiniLM-L6-v2", 3, 4000)
BERT_BASE = Encoder("BERT-base", "google-bert/bert-base-uncased", 1, 1000)


def fine_tuning(encoder: Encoder, bench: Bench) -> Iterator[Row]:
    for precision in bench.options.precision:
        ours, theirs = (
            epoch_figure(*_train(bench, side, encoder, precision, bench.options.epochs, bench.scratch / side))
            for side in ("slotjax", "transformers")
        )
        work = f"An epoch of fine-tuning {encoder.title} on {len(_corpus(bench).train):,} sentences, {precision}"
        yield Comparison(work, SECONDS, ours, "transformers", theirs, 1)


def tagging(encoder: Encoder, bench: Bench) -> Iterator[Row]:
    texts, count = bench.texts(["snips"], encoder.tagged_sentences)

    def figure(precision: str, side: str, processes: int) -> Figure:
        train = functools.partial(_train, bench, side, encoder, precision, encoder.epochs)
        return bulk_figure(bench, side, bench.kept(f"{side}-{encoder.title}-{precision}", train), texts, processes)

    for precision in bench.options.precision:
        work = f"{count:,} Snips texts to records with {encoder.title}, {precision}"
        yield from compare_rates(bench, work, functools.partial(figure, precision), {"transformers": 1})


def _corpus(bench: Bench) -> slotjax.Corpus:
    corpus = bench.corpus("snips", _TRAINING_SENTENCES)
    return dataclasses.replace(corpus, valid=corpus.valid[:_VALIDATION_SENTENCES], test=())


def _train(
    bench: Bench, side: str, encoder: Encoder, precision: str, epochs: int, folder: Path
) -> tuple[list[Any], Measured]:
    data = bench.files(_corpus(bench))
    if side == "slotjax":
        changes = {"bert.name": encoder.name, "model.precision": precision, "train.epochs": epochs}
        options = (f"--config.{key}={value}" for key, value in changes.items())
        metrics, run = train_slotjax(_CONFIG, folder, f"--data={data}", *options)
        return metrics["history"], run
    config = slotjax.load_config(_CONFIG)
    settings = {**config.train, **config.model, "name": encoder.name, "precision": precision, "epochs": epochs}
    run = bench.side(side, "train", folder, data / "train.jsonl", json.dumps(settings))
    return run.result, run
