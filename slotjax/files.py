"""Paths, local or `gs://`, and writes that never leave half a file."""

import json
import os
from collections.abc import Iterable
from typing import Any

from etils import epath

from slotjax.errors import SlotjaxError

PathLike = str | os.PathLike[str]
_LINE_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)


def is_local(path: PathLike) -> bool:
    return "://" not in str(path)


def given_path(path: PathLike) -> epath.Path:
    """A shell leaves the `~` in `--data=~/x`, and an unset variable would mean the current folder."""
    if not str(path):
        raise SlotjaxError("A path is empty. Name a file or folder, or leave its option out.")
    return epath.Path(os.path.expanduser(path))


def absolute(path: PathLike) -> epath.Path:
    """Orbax needs absolute paths."""
    return epath.Path(os.path.abspath(os.path.expanduser(path)) if is_local(path) else path)


def json_line(value: Any) -> str:
    return _LINE_ENCODER.encode(value) + "\n"


def write_json(path: epath.Path, value: Any, indent: int | None = 2) -> None:
    write_lines(path, [json.dumps(value, indent=indent), "\n"])


def write_lines(path: epath.Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:  # In a bucket, text mode would use the locale's encoding.
        file.writelines(line.encode() for line in lines)
    partial.replace(path)
