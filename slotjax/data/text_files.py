"""Files with an entry on each line: lists of slot values, and unlabelled sentences."""

from collections.abc import Collection, Iterable, Iterator

from etils import epath

from slotjax.data.formats.source import ReadOptions, field_key
from slotjax.data.reading import open_source
from slotjax.errors import SlotjaxError, suggest
from slotjax.files import PathLike, reaching

_STRUCTURED = (".csv", ".tsv", ".json", ".jsonl", ".yml", ".yaml", ".xlsx", ".conll", ".bio")
_MAX_VALUE_CHARACTERS = 500


def read_texts(path: PathLike, encoding: str | None = None) -> dict[str, str]:
    """The distinct lines of a file, or of a folder's files, each with its "file:line"."""
    return {text: origin for file in _files(path) for text, origin in _lines(file, encoding).items()}


def read_values(entries: Iterable[str], slots: Collection[str], encoding: str | None = None) -> dict[str, list[str]]:
    """Each slot's distinct values. An entry is `SLOT=PATH`, a file named after its slot, or a folder of such files."""
    values: dict[str, dict[str, str]] = {}
    for entry in entries:
        with reaching(entry):
            named, _, path = (
                entry.partition("=") if "=" in entry and not epath.Path(entry).exists() else ("", "", entry)
            )
        for file in _files(path):
            slot = _slot_called(named or file.stem, slots, file)
            lines = _lines(file, encoding)
            if field_key(first := next(iter(lines))) == field_key(slot):
                del lines[first]  # A column's header.
            for value, origin in lines.items():
                if len(value) > _MAX_VALUE_CHARACTERS:
                    raise SlotjaxError(
                        f"{origin}: a value is past the limit of {_MAX_VALUE_CHARACTERS} characters. Put one on a line."
                    )
            values.setdefault(slot, {}).update(lines)
    return {slot: list(lines) for slot, lines in values.items()}


def _slot_called(name: str, slots: Collection[str], file: epath.Path) -> str:
    alike = [name] if name in slots else [slot for slot in slots if field_key(slot) == field_key(name)]
    if len(alike) != 1:
        raise SlotjaxError(
            f"{file}: the training data has no slot {name}. {suggest(name, alike or slots)} "
            "Name the file after its slot, or write SLOT=FILE."
        )
    return alike[0]


def _files(path: PathLike) -> Iterator[epath.Path]:
    location = epath.Path(path).expanduser()
    with reaching(location):
        if not location.exists():
            raise SlotjaxError(f"{path}: no such file or folder. Check the path.")
        files = sorted(location.iterdir()) if location.is_dir() else [location]
    if not (files := [file for file in files if file == location or not file.name.startswith(".")]):
        raise SlotjaxError(f"{path} is empty. Give a text file with one entry on each line, or a folder of them.")
    for file in files:
        if file.suffix.lower() in _STRUCTURED or file.is_dir():
            raise SlotjaxError(f"{file} is not plain text. Save it as a .txt file with one entry on each line.")
        yield file


def _lines(file: epath.Path, encoding: str | None) -> dict[str, str]:
    with reaching(file):
        source = open_source(file, ReadOptions(encoding=encoding))
    lines: dict[str, str] = {}
    for number, line in source.lines():
        if text := line.strip():
            lines.setdefault(text, f"{source.name}:{number}")
    if not lines:
        raise source.error(1, "found no text. Put one entry on each line.")
    return lines
