"""Files with an entry on each line: lists of slot values, and unlabelled sentences."""

from collections.abc import Collection, Iterable

from etils import epath

from slotjax.buckets import reaching
from slotjax.data.formats.source import ReadOptions, field_key
from slotjax.data.reading import data_entries, open_source
from slotjax.errors import SlotjaxError, suggest
from slotjax.files import PathLike, given_path

_STRUCTURED = (".csv", ".tsv", ".json", ".jsonl", ".yml", ".yaml", ".xlsx", ".conll", ".bio")
_MAX_VALUE_CHARACTERS = 500


def read_texts(path: PathLike, encoding: str | None = None) -> dict[str, str]:
    """The distinct lines of a file, each with its "file:line"."""
    return _lines(given_path(path), encoding)


def read_values(entries: Iterable[str], slots: Collection[str], encoding: str | None = None) -> dict[str, list[str]]:
    """Each slot's distinct values. An entry is `SLOT=PATH`, a file named after its slot, or a folder of such files."""
    values: dict[str, dict[str, str]] = {}
    for entry in entries:
        with reaching(entry):
            named, _, path = (
                entry.partition("=") if "=" in entry and not epath.Path(entry).exists() else ("", "", entry)
            )
        for file in _files(path, slots):
            lines, slot = _lines(file, encoding), _slot_called(named or file.stem, slots, file)
            if field_key(first := next(iter(lines))) == field_key(slot):
                header = lines.pop(first)  # As a spreadsheet's column has it.
                if not lines:
                    raise SlotjaxError(f"{header}: found only a header. Put one value on each line below it.")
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


def _files(path: PathLike, slots: Collection[str]) -> list[epath.Path]:
    location = given_path(path)
    with reaching(location):
        files = data_entries(location, wanted=slots) if location.is_dir() else [location]
    if not files:
        raise SlotjaxError(f"{path} holds no lists. Put a file SLOT.txt there for each slot.")
    return files


def _lines(file: epath.Path, encoding: str | None) -> dict[str, str]:
    with reaching(file):
        if not file.exists():
            raise SlotjaxError(f"{file}: no such file or folder. Check the path.")
        if file.suffix.lower() in _STRUCTURED or file.is_dir():
            raise SlotjaxError(f"{file} is not plain text. Give a .txt file with one entry on each line.")
        source = open_source(file, ReadOptions(encoding=encoding))
    lines: dict[str, str] = {}
    for number, line in source.lines():
        if text := line.strip():
            lines.setdefault(text, f"{source.name}:{number}")
    if not lines:
        raise source.error(1, "found no text. Put one entry on each line.")
    return lines
