import codecs
import contextlib
import io
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import jax

from slotjax.buckets import reaching
from slotjax.commands.options import start_runtime
from slotjax.data.formats.source import decode, undecodable
from slotjax.data.sentences import SentenceTooLong
from slotjax.errors import SlotjaxError
from slotjax.files import given_path, json_line
from slotjax.predictor import Predictor
from slotjax.saving import load

log = logging.getLogger(__name__)

_BLOCK_BYTES = 2**18
_MAX_LINE_CHARACTERS = 2**21


def run(arguments: Namespace) -> None:
    if arguments.texts and arguments.input:
        raise SlotjaxError("Give either texts or --input, not both.")
    if (arguments.distributed or arguments.coordinator) and not (arguments.texts or arguments.input):
        raise SlotjaxError("Several hosts cannot share standard input. Give --input a file that all can read.")
    if (arguments.input or "").endswith((".json", ".jsonl")):
        log.warning("%s: each line is tagged as plain text. For labelled data, use slotjax evaluate.", arguments.input)
    for text in filter(os.path.isfile, arguments.texts):
        log.warning("%s is tagged as a text. To tag that file's lines, give --input=%s.", text, text)
    name = "the command line" if arguments.texts else arguments.input or "standard input"
    with (
        reaching(arguments.input or ""),
        given_path(arguments.input).open("rb") if arguments.input else contextlib.nullcontext(sys.stdin.buffer) as file,
    ):
        start_runtime(arguments)
        predictor = load(arguments.model, devices=jax.devices())
        given = [decode(os.fsencode(text), name) for text in arguments.texts]
        done = 0
        for lines in [given] if given else _blocks_of_lines(file, name, arguments.encoding):
            _answer(predictor, lines, arguments.explain, name, done)
            done += len(lines)


def _answer(predictor: Predictor, lines: list[str], explain: bool, name: str, done: int) -> None:
    try:
        records = predictor.predict(lines, explain=explain)
    except SentenceTooLong as error:
        _answer(predictor, lines[: error.index], explain, name, done)
        raise SlotjaxError(f"{name}:{done + error.index + 1}: {error}") from error
    if jax.process_index() == 0:
        sys.stdout.writelines(map(json_line, records))
        sys.stdout.flush()


def _blocks_of_lines(file: Any, name: str, encoding: str | None) -> Iterator[list[str]]:
    """The lines that have arrived so far, so that a caller who waits for each answer gets it."""
    decode(b"", name, encoding)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding or "utf-8-sig")(), translate=True)
    pending, done, block = "", 0, b"\n"
    while block:
        block = getattr(file, "read1", file.read)(_BLOCK_BYTES)
        try:
            *lines, pending = (pending + decoder.decode(block, final=not block)).split("\n")
        except UnicodeError as error:
            raise undecodable(name, done + block.count(b"\n", 0, getattr(error, "start", 0)) + 1, encoding) from error
        yield lines
        done += len(lines)
        if len(pending) > _MAX_LINE_CHARACTERS:
            raise SlotjaxError(
                f"{name}:{done + 1}: a line is past the limit of {_MAX_LINE_CHARACTERS:,} characters. Split it."
            )
    yield [pending] if pending else []
