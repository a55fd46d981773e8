"""Raw text to finished records with a Snips model of the default recipe, beside PyTorch, spaCy and CRFsuite.

The kept models train briefly, since speed hardly depends on training. PyTorch has slotjax's own weights, and each
figure comes with the spans found in a sentence, to show that the sides build like records.
"""

import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import Bench
from first_model import train_crfsuite
from measure import SLOTJAX, Measured, measure, train_slotjax
from rows import MILLISECONDS, RATE, SECONDS, Comparison, Figure, Row, in_turns

_NAMES = {"torch": "PyTorch", "spacy": "spaCy", "crfsuite": "CRFsuite", "transformers": "transformers"}
_BULK_TARGETS = {"torch": 2, "spacy": 10, "crfsuite": 1}
# Snips alone is tagged in little more than the time that a command takes to start.
_SHORT_SENTENCES = ("snips", "atis", "mit_restaurant", "mit_movie_eng")
_SINGLE_SENTENCES = 1000
_STARTS = 5


def bulk(bench: Bench) -> Iterator[Row]:
    texts, count = bench.texts(["snips"])
    yield from compare_rates(
        bench,
        f"{count:,} Snips texts to records, through Python",
        lambda side, processes: bulk_figure(bench, side, _model(side, bench), texts, processes),
        _BULK_TARGETS,
    )


def command(bench: Bench) -> Iterator[Row]:
    (texts, count), output = bench.texts(_SHORT_SENTENCES), bench.scratch / "records.jsonl"

    def figure(side: str, processes: int) -> Figure:
        model = _model(side, bench)
        with output.open("w") as file:
            if side == "slotjax":
                run = measure(*SLOTJAX, "predict", f"--model={model}", f"--input={texts}", stdout=file)
            else:
                run = bench.side(side, "lines", model, texts, processes, one_thread=processes > 1, stdout=file)
        spans = sum(len(json.loads(line)["slots"]) for line in output.read_bytes().splitlines())
        return Figure(count / run.seconds, run.gigabytes, f"{spans / count:.2f} spans")

    figure("slotjax", 1)  # Fills the compilation cache.
    yield from compare_rates(bench, f"{count:,} texts through the command, start included", figure, _BULK_TARGETS)


def single(bench: Bench) -> Iterator[Row]:
    """A peer gets one thread or all, whichever is faster."""
    texts, _ = bench.texts(["snips"], _SINGLE_SENTENCES)

    def figure(side: str) -> Figure:
        choices = (False, True) if side == "torch" else (False,)
        runs = [bench.side(side, "single", _model(side, bench), texts, one_thread=choice) for choice in choices]
        return min(Figure(run.result["milliseconds"], run.gigabytes) for run in runs)

    sides = {side: functools.partial(figure, side) for side in ("slotjax", "torch", "spacy")}
    figures = in_turns(sides, bench.options.rounds)
    ours = figures.pop("slotjax")
    for side, theirs in figures.items():
        yield Comparison("One sentence, warm, through Python", MILLISECONDS, ours, _NAMES[side], theirs, 2)


def start(bench: Bench) -> Iterator[Row]:
    texts, _ = bench.texts(["snips"], 1)
    ours, theirs = _model("slotjax", bench), _model("spacy", bench)
    sides = {
        "slotjax": lambda: _first_answer(measure(*SLOTJAX, "predict", f"--model={ours}", f"--input={texts}")),
        "spacy": lambda: _first_answer(bench.side("spacy", "lines", theirs, texts, 1)),
    }
    in_turns(sides, 1)  # Fills the caches of compiled programs and of the disk.
    figures = in_turns(sides, 1 if bench.options.quick else _STARTS)
    work = "`slotjax predict`, start to first answer, warm cache"
    yield Comparison(work, SECONDS, figures["slotjax"], "spaCy", figures["spacy"], 1)


def bulk_figure(bench: Bench, side: str, model: Path, texts: Path, processes: int) -> Figure:
    run = bench.side(side, "bulk", model, texts, processes, one_thread=processes > 1)
    return Figure(run.result["rate"], run.gigabytes, f"{run.result['spans']:.2f} spans")


def compare_rates(
    bench: Bench, work: str, figure: Callable[[str, int], Figure], targets: dict[str, int]
) -> Iterator[Row]:
    """Each peer as one process with all its threads, and as a worker process for each core."""
    forms = {
        _NAMES[side] + f", {processes} processes" * (processes > 1): (side, processes)
        for side in targets
        for processes in sorted({1, bench.options.processes})
    }
    sides = {name: functools.partial(figure, *form) for name, form in {"slotjax": ("slotjax", 1), **forms}.items()}
    figures = in_turns(sides, bench.options.rounds)
    for name, (side, _) in forms.items():
        yield Comparison(work, RATE, figures["slotjax"], name, figures[name], targets[side])


def _first_answer(run: Measured) -> Figure:
    return Figure(run.printed[0][0], run.gigabytes)


@functools.cache
def _model(side: str, bench: Bench) -> Path:
    if side == "torch":
        bench.side("slotjax", "export", _model("slotjax", bench), exported := bench.scratch / "exported")
        return exported
    if side == "slotjax" and bench.options.model:
        return bench.options.model
    data = bench.files(bench.corpus("snips"))
    trainers = {
        "slotjax": lambda path: train_slotjax("default", path, f"--data={data}", "--config.train.epochs=3"),
        "spacy": lambda path: bench.side("spacy", "train", path, data / "train.jsonl", 2),
        "crfsuite": lambda path: train_crfsuite(bench, path),
    }
    return bench.kept(side, trainers[side])
