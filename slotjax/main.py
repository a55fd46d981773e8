"""The command line. This module alone reads flags and exits; it imports a command only to run it."""

import argparse
import errno
import importlib
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from slotjax.errors import SlotjaxError, suggest

_COMMANDS = {
    "train": "train a tagger (the default command)",
    "predict": "tag text with a trained model, a JSON line for each input line",
    "evaluate": "score a trained model on labelled data",
    "convert": "write labelled data in any supported format as JSON Lines",
    "inspect": "show what is in the data, and what is wrong with it",
    "score": "score a file in conlleval's input format",
    "report": "write one HTML page on where one or more runs are right and wrong",
    "demo": "train on a small synthetic corpus, and tag a few sentences",
}
_DATA = "a file, a folder of splits, or a built-in dataset's name"
_OVERRIDE = "--config."


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise SlotjaxError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> NoReturn:
    handler, logger = logging.StreamHandler(), logging.getLogger("slotjax")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    arguments = argparse.Namespace()
    exit_code, message = _outcome(list(sys.argv[1:] if argv is None else argv), arguments)
    if message:
        print(message, file=sys.stderr, flush=True)
    if exit_code and (getattr(arguments, "distributed", False) or getattr(arguments, "coordinator", None)):
        # An orderly exit would wait for the other hosts, which may be waiting for this one.
        os._exit(exit_code)
    sys.exit(exit_code)


def _outcome(words: list[str], arguments: argparse.Namespace) -> tuple[int, str]:
    try:
        importlib.import_module(f"slotjax.commands.{_parse(words, arguments)}").run(arguments)
        sys.stdout.flush()
    except SlotjaxError as error:
        return error.exit_code, str(error)
    except BrokenPipeError:
        # The reader has seen enough, as with `| head`. Python's last flush must not complain either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space and run the command again." if full else "Check the path."
        return 1, f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}. {remedy}"
    except RuntimeError as error:
        if type(error).__name__ != "JaxRuntimeError":  # By name, since JAX may not have been imported.
            raise
        remedy = "If memory ran out, use a smaller batch. If a host was lost, run the command again."
        return 1, f"The devices failed: {str(error).splitlines()[0]:.300}. {remedy}"
    except KeyboardInterrupt:
        return 130, "Interrupted."
    return 0, ""


def _parse(words: list[str], arguments: argparse.Namespace) -> str:
    """Fills in `arguments`, and returns the command's name."""
    top = _Parser(prog="slotjax", description="Slot filling in JAX.")
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND")
    parsers = {name: subparsers.add_parser(name, help=text, description=text) for name, text in _COMMANDS.items()}
    _add_arguments(parsers)
    if not words or words[0] in ("-h", "--help"):
        top.parse_args(["--help"])
    command = "train" if words[0].startswith("-") else words.pop(0)
    if command not in parsers:
        raise SlotjaxError(f"There is no command {command}. {suggest(command, parsers)}")

    arguments.overrides = _take_overrides(words) if command == "train" else {}
    parser = parsers[command]
    options = [option for action in parser._actions for option in action.option_strings]
    for word in words[: words.index("--")] if "--" in words else words:
        if word.startswith("--") and (name := word.partition("=")[0]) not in options and " " not in name:
            raise SlotjaxError(f"slotjax {command} has no option {name}. {suggest(name, options)}")
    (parser.parse_args if "--" in words else parser.parse_intermixed_args)(words, arguments)
    return command


def _take_overrides(words: list[str]) -> dict[str, str]:
    """Removes `--config.KEY=VALUE` and `--config.KEY VALUE`. A key without a value is set to true."""
    overrides = {}
    while (at := next((at for at, word in enumerate(words) if word.startswith(_OVERRIDE)), None)) is not None:
        key, equals, value = words.pop(at).removeprefix(_OVERRIDE).partition("=")
        follows = at < len(words) and not words[at].startswith("--")
        overrides[key] = value if equals else words.pop(at) if follows else "true"
    return overrides


def _seeds(text: str) -> list[int]:
    ranges = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part.strip()) for part in text.split(",")]
    seeds = {seed for match in ranges if match for seed in range(int(match[1]), int(match[2] or match[1]) + 1)}
    if not (all(ranges) and seeds):
        raise argparse.ArgumentTypeError("write seeds as 0-4 or 1,5,7")
    return sorted(seeds)


def _add_arguments(parsers: dict[str, Any]) -> None:
    add = parsers["train"].add_argument
    add("--data", metavar="PATH", help=_DATA)
    add("--config", default="default", help="a file or a shipped name, with :VARIANT if it has some (default: default)")
    add("--workdir", metavar="DIR", help="where the run goes (default: a new folder under runs/)")
    add("--seeds", type=_seeds, default=(), metavar="0-4", help="train these seeds at once, for an accelerator")
    add("--overwrite", action="store_true", help="replace the run that is in the workdir")
    add("--checkpoint-seconds", type=float, default=120, metavar="S", help="time between checkpoints (default: 120)")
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
    add("--input", metavar="FILE", help="a text a line")
    add("--explain", action="store_true", help="add the decoder's delexicalized sentence and attention weights")
    add = parsers["evaluate"].add_argument
    add("--data", required=True, metavar="PATH", help=_DATA)
    add("--split", choices=("train", "valid", "test"), default="test", help="where there are several (default: test)")
    parsers["score"].add_argument("file", metavar="FILE", help="- is standard input")
    add = parsers["report"].add_argument
    add("runs", nargs="+", metavar="DIR", help="the workdirs of finished runs")
    add("--output", default="report.html", metavar="FILE", help="(default: report.html)")
    add("--split", choices=("valid", "test"), help="(default: test, where the runs have it)")
    for name in ("convert", "inspect"):
        parsers[name].add_argument("path", metavar="PATH", help=_DATA)
    for name in ("train", "inspect"):
        parsers[name].add_argument("--valid", metavar="PATH", help="validation data, in place of any in the data")
        parsers[name].add_argument("--test", metavar="PATH", help="test data, in place of any in the data")
    for name in ("evaluate", "inspect", "score"):
        parsers[name].add_argument("--json", action="store_true", help="print JSON")
    for name in parsers.keys() - {"demo", "report"}:
        parsers[name].add_argument("--encoding", help="of the input files (default: UTF-8)")
    for name in ("train", "evaluate", "convert", "inspect"):
        add = parsers[name].add_argument_group("ambiguous files (a field is a name, or a column's number)").add_argument
        add("--format", choices=("brackets", "conll", "csv", "iob", "json", "rasa"))
        add("--text-field", metavar="FIELD", help="the text or the words")
        add("--tags-field", metavar="FIELD", help="the tags, spans or annotated text")
        add("--tag-names", metavar="O,B-x,...", help="the names of tags that are numbers from 0")
        add("--intent-field", metavar="FIELD")
        add("--sentence-field", metavar="FIELD", help="groups a table's words into sentences")


if __name__ == "__main__":
    main()
