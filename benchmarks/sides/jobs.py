"""The jobs of a side, timed in the same way for all. A side is a script, run as `python SIDE.py JOB ARGUMENT ...`.

    bulk MODEL TEXTS PROCESSES    sentences a second from texts to records, once warm
    single MODEL TEXTS            the median milliseconds for one text, once warm
    lines MODEL TEXTS PROCESSES   a JSON line for each text, like `slotjax predict`

This folder needs only the standard library and each side's own packages.
"""

import gc
import itertools
import json
import multiprocessing
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Tagger = Callable[[list[str]], list[Record]]

_SHARES = 4
_BLOCK_LINES = 4096

# A global, so that worker processes inherit it.
_tag: Tagger


def main(load: Callable[[str], Tagger], *, freeze: bool = True, **own_jobs: Callable[..., Any]) -> None:
    """`freeze` spares the garbage collector all that was imported and loaded."""
    global _tag
    job, *arguments = sys.argv[1:]
    if job in own_jobs:
        result = own_jobs[job](*arguments)
    else:
        model, texts, *processes = arguments
        _tag = load(model)
        if freeze:
            gc.freeze()
        result = _JOBS[job](Path(texts).read_text("utf-8").splitlines(), *map(int, processes))
    if result is not None:
        print(json.dumps(result))


def read_examples(path: str) -> list[Record]:
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - started, result


def _bulk(texts: list[str], processes: int) -> dict[str, float]:
    """The first share warms up and the others are timed, so that no cache has met a timed sentence."""
    rates, spans = [], 0
    with _mapper(processes) as mapped:
        # Dealt by length, the first share has the longest text, and all have the same shapes.
        for share in _dealt(sorted(texts, key=lambda text: -len(text.split())), _SHARES):
            random.Random(0).shuffle(share)
            seconds, parts = timed(lambda hands: list(mapped(_records, hands)), _dealt(share, processes))
            rates.append(len(share) / seconds)
            spans += sum(len(record["slots"]) for record in itertools.chain(*parts))
    return {"rate": statistics.median(rates[1:]), "spans": spans / len(texts)}


def _single(texts: list[str]) -> dict[str, float]:
    """One text of each length warms up, and the others are timed."""
    warm_up = set({len(text.split()): text for text in texts}.values())
    for text in warm_up:
        _tag([text])
    return {"milliseconds": 1e3 * statistics.median(timed(_tag, [text])[0] for text in texts if text not in warm_up)}


def _lines(texts: list[str], processes: int) -> None:
    size = min(_BLOCK_LINES, -(-len(texts) // processes))
    with _mapper(processes) as mapped:
        for block in mapped(_json_lines, [texts[start : start + size] for start in range(0, len(texts), size)]):
            print(block, flush=True)


def _records(texts: list[str]) -> list[Record]:
    return _tag(texts)


def _json_lines(texts: list[str]) -> str:
    return "\n".join(map(json.JSONEncoder(check_circular=False).encode, _tag(texts)))


def _dealt(texts: list[str], hands: int) -> list[list[str]]:
    return [texts[first::hands] for first in range(hands)]


@contextmanager
def _mapper(processes: int) -> Iterator[Callable[..., Any]]:
    if processes == 1:
        yield map
    else:
        with multiprocessing.get_context("fork").Pool(processes) as pool:
            yield pool.imap


_JOBS: dict[str, Callable[..., Any]] = {"bulk": _bulk, "single": _single, "lines": _lines}
