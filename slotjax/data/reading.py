"""Files and folders to examples, with the splits that they name."""

import dataclasses
import logging
import re
from collections.abc import Collection, Iterable

from etils import epath

from slotjax.buckets import reaching
from slotjax.data.formats import read_source
from slotjax.data.formats.parallel import read_parallel
from slotjax.data.formats.source import ReadOptions, Source, decode
from slotjax.data.formats.splits import splits_named
from slotjax.errors import SlotjaxError
from slotjax.files import PathLike, absolute, given_path
from slotjax.records import Example

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 2**31
_PARALLEL = ("seq.in", "seq.out", "label")
_NOT_DATA = re.compile(
    r"[._~]|readme\b|(licen[cs]e|notice|changelog|citation|requirements)(\.(txt|rst|cff|bib))?$"
    r"|.*\.(md|py|sh|ipynb|pdf|png)$",
    re.I,
)
_ARCHIVES = (".zip", ".gz", ".tgz")
_MAX_DEPTH = 4


def read_examples(path: PathLike, options: ReadOptions | None = None, apart: Iterable[PathLike] = ()) -> list[Example]:
    """Every sentence of a file or folder, in order. `Example.split` has the split where the data names one.

    Entries of the folder that are in `apart` are left out, unless their own names give them a split.
    """
    location = given_path(path)
    with reaching(location):
        if not location.exists():
            raise SlotjaxError(f"{path}: no such file or folder. Check the path.")
        examples = _read(location, options or ReadOptions(), 0, None, set(map(absolute, apart)))
    if not examples:
        raise SlotjaxError(f"{path}:1: found no sentences. Give a file of labelled sentences, or a folder of them.")
    return examples


def open_source(path: epath.Path, options: ReadOptions) -> Source:
    if path.stat().length > MAX_FILE_BYTES:
        raise SlotjaxError(f"{path} is past the limit of 2 GiB for one file. Split it into several in one folder.")
    return Source(str(path), decode(path.read_bytes(), str(path), options.encoding), options)


def data_entries(folder: epath.Path, wanted: Collection[str] = ()) -> list[epath.Path]:
    """Without archives, hidden files, a README and the like, unless their stems are `wanted`."""
    entries = sorted(entry for entry in folder.iterdir() if entry.stem in wanted or not _NOT_DATA.match(entry.name))
    if archives := [entry for entry in entries if entry.suffix.lower() in _ARCHIVES]:
        log.warning("%s: not read until they are unpacked: %s.", folder, ", ".join(entry.name for entry in archives))
        entries = [entry for entry in entries if entry not in archives]
    # A folder that was made in the Cloud console lists itself.
    return [entry for entry in entries if entry.name != folder.name or entry.exists()]


def _read(
    path: epath.Path, options: ReadOptions, depth: int, split: str | None, apart: set[epath.Path]
) -> list[Example]:
    if path.name.lower() in _PARALLEL[:2]:
        path = path.parent
    if not path.is_dir():
        return _in_split(read_source(open_source(path, options)), split)
    if depth > _MAX_DEPTH:
        raise SlotjaxError(f"{path} lies more than {_MAX_DEPTH} folders deep. Give the folder that holds the data.")
    entries = data_entries(path)
    by_name = {re.sub(r"(^label)s?(\.txt)?$|\.txt$", r"\1", entry.name.lower()): entry for entry in entries}
    if by_name.keys() & _PARALLEL[:2]:
        for name in _PARALLEL[:2]:
            if name not in by_name:
                raise SlotjaxError(f"{path / name} is missing. The words go in seq.in, and their tags in seq.out.")
        sources = [open_source(by_name[name], options) for name in _PARALLEL if name in by_name]
        return _in_split(read_parallel(*sources), split)

    splits = splits_named((entry.name for entry in entries), split)
    entries = [entry for entry in entries if splits[entry.name] not in (None, split) or absolute(entry) not in apart]
    if "train" in splits.values() and (unnamed := [entry.name for entry in entries if splits[entry.name] is None]):
        log.warning("%s: not read, since they name no split: %s.", path, ", ".join(unnamed))
        entries = [entry for entry in entries if splits[entry.name]]
    if len(entries) > 1:
        names = (entry.name for entry in entries)
        roles = (name if splits[name] in (None, name) else f"{name} as {splits[name]}" for name in names)
        log.info("%s: reading %s.", path, ", ".join(roles))
    return [each for entry in entries for each in _read(entry, options, depth + 1, splits[entry.name] or split, apart)]


def _in_split(examples: Iterable[Example], split: str | None) -> list[Example]:
    """A file's or folder's name outranks what its rows say, since people divide a file anew and keep its rows."""
    read = list(examples)
    if split and (other := [example.origin for example in read if example.split not in (None, split)]):
        log.warning("%s: %d sentences name another split, and are read as %s.", other[0], len(other), split)
    return [dataclasses.replace(example, split=split) for example in read] if split else read
