"""The commands and their flags. It imports nothing heavy, so that --help is quick."""

import argparse
import re
from typing import Any

from slotjax.experiments.loading import shipped_experiments

COMMANDS = {
    "train": "train a tagger (the default command)",
    "predict": "tag text with a trained model, a JSON line for each input line",
    "evaluate": "score a trained model on labelled data",
    "convert": "write labelled data in any supported format as JSON Lines",
    "inspect": "show what is in the data, and what is wrong with it",
    "score": "score a file in conlleval's input format",
    "experiment": "train configs times overrides times seeds, and compare them in tables",
    "report": "write one HTML page on where one or more runs are right and wrong",
    "demo": "train on a small synthetic corpus, and tag a few sentences",
}
_DATA = "a file, a folder of splits, or a built-in dataset's name"


class _Once(argparse.Action):
    """For data, since a repeated flag would otherwise drop all but its last file."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            parser.error(f"give {flag} once. Join the files, or put labelled ones in one folder")
        setattr(namespace, self.dest, value)


def _seeds(text: str) -> list[int]:
    ranges = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part.strip()) for part in text.split(",")]
    seeds = {seed for match in ranges if match for seed in range(int(match[1]), int(match[2] or match[1]) + 1)}
    if not (all(ranges) and seeds):
        raise argparse.ArgumentTypeError("write seeds as 0-4 or 1,5,7")
    return sorted(seeds)


def _varied(text: str) -> tuple[str, list[str]]:
    key, _, values = text.partition("=")
    if not (key and values):
        raise argparse.ArgumentTypeError("write a setting and its values, as in objective.epsilon=1,1.5")
    return key, [value.strip() for value in values.split(",")]


def add_arguments(parsers: dict[str, Any]) -> None:
    _add_experiment_arguments(parsers["experiment"])
    add = parsers["train"].add_argument
    add("--data", action=_Once, metavar="PATH", help=_DATA)
    add("--config", default="default", help="a file or a shipped name, with :VARIANT if it has some (default: default)")
    add("--workdir", metavar="DIR", help="where the run goes (default: a new folder under runs/)")
    add("--values", action="append", metavar="[SLOT=]PATH", help="a list of a slot's values, one a line; repeatable")
    add("--teacher", metavar="DIR", help="a trained model to learn from; see --config=distilled")
    add("--unlabelled", action=_Once, metavar="PATH", help="sentences for the teacher to label, one a line")
    add("--seeds", type=_seeds, default=(), metavar="0-4", help="train these seeds at once, for an accelerator")
    add("--overwrite", action="store_true", help="replace the run that is in the workdir")
    add("--checkpoint-seconds", type=float, default=120, metavar="S", help="time between checkpoints (default: 120)")
    add("--bert-cache", metavar="DIR", help="where runs on the same sentences share a frozen BERT's vectors")
    parsers["train"].epilog = "Change any setting with --config.KEY=VALUE, as in --config.train.epochs=5."
    for name in ("train", "evaluate", "predict"):
        add = parsers[name].add_argument_group("several hosts").add_argument
        add("--distributed", action="store_true", help="find the other hosts of a TPU slice, Slurm or MPI job")
        add("--coordinator", metavar="HOST:PORT", help="the first process, for other launchers")
        add("--processes", type=int, metavar="N", help="the number of processes, with --coordinator")
        add("--process-id", type=int, metavar="I", help="this process's number from 0, with --coordinator")
        add("--join-seconds", type=int, default=300, metavar="S", help="time to wait for them (default: 300)")

    for name in ("predict", "evaluate"):
        parsers[name].add_argument("--model", required=True, metavar="DIR", help="a run's workdir")
    add = parsers["predict"].add_argument
    add("texts", nargs="*", metavar="TEXT", help="without these or --input, standard input is read")
    add("--input", action=_Once, metavar="FILE", help="a text a line")
    add("--explain", action="store_true", help="add the decoder's delexicalized sentence and attention weights")
    add = parsers["evaluate"].add_argument
    add("--data", action=_Once, required=True, metavar="PATH", help=_DATA)
    add("--split", choices=("train", "valid", "test"), default="test", help="where there are several (default: test)")
    parsers["score"].add_argument("file", metavar="FILE", help="- is standard input")
    add = parsers["report"].add_argument
    add("runs", nargs="+", metavar="DIR", help="the workdirs of finished runs")
    add("--output", default="report.html", metavar="FILE", help="(default: report.html)")
    add("--split", choices=("valid", "test"), help="(default: test, where the runs have it)")
    for name in ("convert", "inspect"):
        parsers[name].add_argument("path", metavar="PATH", help=_DATA)
    for name in ("train", "inspect", "experiment"):
        parsers[name].add_argument(
            "--valid", action=_Once, metavar="PATH", help="validation data, in place of any in the data"
        )
        parsers[name].add_argument(
            "--test", action=_Once, metavar="PATH", help="test data, in place of any in the data"
        )
    for name in ("evaluate", "inspect", "score"):
        parsers[name].add_argument("--json", action="store_true", help="print JSON")
    for name in parsers.keys() - {"demo", "report"}:
        parsers[name].add_argument("--encoding", help="of the input files (default: UTF-8)")
    for name in ("train", "evaluate", "convert", "inspect", "experiment"):
        add = parsers[name].add_argument_group("ambiguous files (a field is a name, or a column's number)").add_argument
        add("--format", choices=("brackets", "conll", "csv", "iob", "json", "rasa"))
        add("--text-field", metavar="FIELD", help="the text or the words")
        add("--tags-field", metavar="FIELD", help="the tags, spans or annotated text")
        add("--tag-names", metavar="O,B-x,...", help="the names of tags that are numbers from 0")
        add("--intent-field", metavar="FIELD")
        add("--sentence-field", metavar="FIELD", help="groups a table's words into sentences")


def _add_experiment_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="a named experiment, or a Python file with get_experiment()")
    add("--config", action="append", default=[], help="in the place of NAME: a row's config; repeat it for more rows")
    add("--vary", action="append", default=[], type=_varied, metavar="KEY=A,B", help="a row for each value; repeatable")
    add("--baseline", metavar="ROW", help="the row to test against: its name or number, or none (default: 1)")
    add("--seeds", type=_seeds, default=(), metavar="0-4", help="for every row (default: 0-2, or NAME's own)")
    add("--workdir", default="runs/experiments", metavar="DIR", help="where the runs go (default: runs/experiments)")
    add("--output", metavar="DIR", help="where the tables go (default: WORKDIR/tables)")
    add("--jobs", type=int, default=1, metavar="N", help="runs at once, each on its share of the cores; not on a TPU")
    add("--together", type=int, metavar="N", help="seeds in one process (default: 1 on a CPU, all on an accelerator)")
    add("--overwrite", action="store_true", help="train again the runs that were made with other settings or data")
    add("--tables-only", action="store_true", help="train nothing, and make the tables from what has finished")
    add("--reuse", action="append", default=[], metavar="FILE", help="count the runs in a NAME.results.jsonl as done")
    add("--results", metavar="FILE", help="make the tables again from a NAME.results.jsonl, without the runs")
    add("--data", action=_Once, metavar="PATH", help=_DATA)
    named = "".join(f"\n  {name:25}{experiment.title}" for name, experiment in shipped_experiments().items())
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = f"Change a setting in every row with --config.KEY=VALUE.\n\nnamed experiments:{named}"
