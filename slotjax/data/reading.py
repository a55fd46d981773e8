"""Files and folders to examples, with the splits that they name."""

import dataclasses
import logging
import re
from collections.abc import Iterable

from etils import epath

from slotjax.data.formats import read_source
from slotjax.data.formats.fields import SPLIT_NAMES
from slotjax.data.formats.parallel import read_parallel
from slotjax.data.formats.source import ReadOptions, Source, decode
from slotjax.errors import SlotjaxError
from slotjax.files import PathLike, reaching
from slotjax.records import Example

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 2**31
_PARALLEL = ("seq.in", "seq.out", "label")
_NOT_DATA = re.compile(
    r"[._~]|(readme|licen[cs]e|notice|changelog|citation|requirements)\b|.*\.(md|py|sh|ipynb|pdf|png|zip|gz)$", re.I
)
_NOT_SPLITS = ("latest", "greatest", "contest", "protest", "fastest", "shortest", "constrain", "strain")
_MAX_DEPTH = 4


def read_examples(path: PathLike, options: ReadOptions | None = None) -> list[Example]:
    """Every sentence of a file or folder, in order. `Example.split` has the split where the data names one."""
    location = epath.Path(path)
    with reaching(location):
        if not location.exists():
            raise SlotjaxError(f"{path}: no such file or folder. Check the path.")
        examples = _read(location, options or ReadOptions(), 0, None)
    if not examples:
        raise SlotjaxError(f"{path}:1: found no sentences. Give a file of labelled sentences, or a folder of them.")
    return examples


def open_source(path: epath.Path, options: ReadOptions) -> Source:
    if path.stat().length > MAX_FILE_BYTES:
        raise SlotjaxError(f"{path} is past the limit of 2 GiB for one file. Split it into several in one folder.")
    return Source(str(path), decode(path.read_bytes(), str(path), options.encoding), options)


def data_entries(folder: epath.Path) -> list[epath.Path]:
    """Without hidden files, a README and the like."""
    entries = sorted(entry for entry in folder.iterdir() if not _NOT_DATA.match(entry.name))
    # A folder that was made in the Cloud console lists itself.
    return [entry for entry in entries if entry.name != folder.name or entry.exists()]


def _read(path: epath.Path, options: ReadOptions, depth: int, split: str | None) -> list[Example]:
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

    splits = {entry: _split_named(entry.name) for entry in entries}
    if set(splits.values()) == {"train", None}:
        # With no other split in sight, "book_train.yml" is about trains.
        splits = {entry: SPLIT_NAMES.get(entry.name.lower().partition(".")[0]) for entry in entries}
    if "train" in splits.values() and (unnamed := [entry for entry in entries if splits[entry] is None]):
        log.warning("%s: not read, since they name no split: %s.", path, ", ".join(entry.name for entry in unnamed))
        entries = [entry for entry in entries if entry not in unnamed]
    if len(entries) > 1:
        roles = (
            f"{entry.name} as {splits[entry]}" if splits[entry] not in (None, entry.name) else entry.name
            for entry in entries
        )
        log.info("%s: reading %s.", path, ", ".join(roles))
    return [example for entry in entries for example in _read(entry, options, depth + 1, splits[entry] or split)]


def _in_split(examples: Iterable[Example], split: str | None) -> list[Example]:
    """A file's or folder's name outranks what its rows say."""
    return [dataclasses.replace(example, split=split) if split else example for example in examples]


def _split_named(name: str) -> str | None:
    """From a word of the name, as in `en.valid.conll`, or from its end, as in `engtrain.bio`."""
    words = [re.sub("(set|data)$", "", word.lower()) for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    named = [SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES]
    glued = [split for word in words for split in ("train", "test") if word.endswith(split) and word not in _NOT_SPLITS]
    return next(iter(named + glued), None)
