"""A run's folder: who may write to it, and what is in it."""

import contextlib
import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
from etils import epath
from flax.traverse_util import flatten_dict

from slotjax import store
from slotjax.buckets import reaching
from slotjax.devices import same_on_all_hosts, together
from slotjax.errors import SlotjaxError
from slotjax.files import write_json
from slotjax.locks import locked
from slotjax.records import Corpus, Example
from slotjax.run_files import (
    ALL,
    CHECKPOINT,
    CONFIG,
    MODEL,
    RUN,
    RUN_FORMAT_VERSION,
    SEEDS,
    is_finished,
)

Checksums = dict[str, dict[str, Any]]

_PACKAGES = ("slotjax", "jax", "flax", "optax", "orbax-checkpoint", "numpy")


def check_usable(workdir: epath.Path, overwrite: bool) -> None:
    with reaching(workdir):
        if workdir.exists() and not workdir.is_dir():
            raise SlotjaxError(f"{workdir} is a file. Give a folder as the workdir.")
    foreign = [name for name in ALL if (workdir / name).exists()]
    if foreign and not ((workdir / RUN).is_file() and b'"slotjax"' in (workdir / RUN).read_bytes()):
        raise SlotjaxError(f"{workdir} has a {foreign[0]} that no slotjax run made. Choose another --workdir.")
    if is_finished(workdir) and not overwrite:
        raise SlotjaxError(f"{workdir} holds a finished run. Choose another --workdir, or replace it with --overwrite.")


def unfinished_config(workdir: epath.Path) -> dict[str, Any]:
    """The settings, by dotted key, of a run in the folder that has saved something and not finished."""
    saved = store.exists(workdir / CHECKPOINT) or any((workdir / name).exists() for name in (MODEL, SEEDS))
    if is_finished(workdir) or not (saved and (workdir / CONFIG).exists()):
        return {}
    return flatten_dict(json.loads((workdir / CONFIG).read_bytes()), sep=".")


@contextlib.contextmanager
def claim(workdir: epath.Path, config: Mapping[str, Any], data: Checksums, overwrite: bool = False) -> Iterator[None]:
    """Holds the folder for a new run, or for going on with an unfinished one of the same config and data."""
    settings = flatten_dict(json.loads(json.dumps(config)), sep=".")
    with reaching(workdir), contextlib.ExitStack() as stack:
        with together() as writes, reaching(workdir):  # Inside too, so that the other hosts hear of a failure.
            if writes:
                check_usable(workdir, overwrite)
                stack.enter_context(locked(workdir))
                check_usable(workdir, overwrite)  # The lock's last holder may have just finished.
                _clear_unless_resuming(workdir, settings, data, overwrite)
                describe(workdir, config, data)
        if not same_on_all_hosts(
            json.dumps([settings, data, (workdir / RUN).exists(), store.exists(workdir / CHECKPOINT)])
        ):
            raise SlotjaxError("The hosts differ. Give all the same config and data, and a workdir that they share.")
        yield


def _clear_unless_resuming(workdir: epath.Path, settings: Mapping[str, Any], data: Checksums, overwrite: bool) -> None:
    """A job that is restarted with `overwrite` after a preemption keeps its progress too."""
    if before := unfinished_config(workdir):
        keys = sorted(before.keys() & settings.keys() | {"seeds"})
        changes = [f"with {k}={before.get(k)}, not {settings.get(k)}" for k in keys if before.get(k) != settings.get(k)]
        changes += ["on other data"] * (json.loads((workdir / RUN).read_bytes())["data"] != data)
        if not changes:
            return
        if not overwrite:
            remedy = "Repeat its command to continue it, start again with --overwrite, or choose another --workdir."
            raise SlotjaxError(f"{workdir} holds an unfinished run {changes[0]}. {remedy}")
    for path in (workdir / name for name in ALL if (workdir / name).exists()):
        path.rmtree() if path.is_dir() else path.unlink()


def describe(workdir: epath.Path, config: Mapping[str, Any], data: Checksums) -> None:
    """Writes what a run is made from: its settings, library versions and data."""
    if jax.process_index() == 0:
        versions = {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}
        write_json(workdir / RUN, {"format_version": RUN_FORMAT_VERSION, "versions": versions, "data": data})
        write_json(workdir / CONFIG, config)


def checksums(corpus: Corpus) -> Checksums:
    return {split: {"sentences": len(part), "sha256": _sha256(part)} for split, part in corpus.splits().items()}


def _sha256(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(json.dumps([example.text, example.tokens, example.tags, example.intent]).encode())
    return digest.hexdigest()


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None
