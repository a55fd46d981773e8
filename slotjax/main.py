"""The command line. This module alone reads flags and exits; it imports a command only to run it."""

import argparse
import atexit
import errno
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from slotjax.commands.arguments import COMMANDS, add_arguments
from slotjax.errors import SlotjaxError, suggest

_OVERRIDE = "--config."
_CONFIGURED = ("train", "experiment")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise SlotjaxError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> NoReturn:
    # Records make many objects and no garbage, and would be searched for it again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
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
        _command(_parse(words, arguments)).run(arguments)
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


def _command(name: str) -> ModuleType:
    """One search for garbage among JAX's imports would be a twentieth of the time to a first answer."""
    gc.disable()
    try:
        return importlib.import_module(f"slotjax.commands.{name}")
    finally:
        gc.freeze()
        gc.enable()


def _parse(words: list[str], arguments: argparse.Namespace) -> str:
    """Fills in `arguments`, and returns the command's name."""
    top = _Parser(prog="slotjax", description="Slot filling in JAX.")
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND")
    parsers = {name: subparsers.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()}
    add_arguments(parsers)
    if not words or words[0] in ("-h", "--help"):
        top.parse_args(["--help"])
    if words[0] == "--version":
        print(importlib.import_module("importlib.metadata").version("slotjax"))
        top.exit()
    command = "train" if words[0].startswith("-") else words.pop(0)
    if command not in parsers:
        raise SlotjaxError(f"There is no command {command}. {suggest(command, parsers)}")

    arguments.overrides = _take_overrides(words) if command in _CONFIGURED else {}
    parser = parsers[command]
    options = [option for action in parser._actions for option in action.option_strings]
    for word in words[: words.index("--")] if "--" in words else words:
        if word.startswith("--") and (name := word.partition("=")[0]) not in options and " " not in name:
            hint = "A setting is given as in --config.train.epochs=5. " * (command in _CONFIGURED)
            raise SlotjaxError(f"slotjax {command} has no option {name}. {hint}{suggest(name, options)}")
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


if __name__ == "__main__":
    main()
