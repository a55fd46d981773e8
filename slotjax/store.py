"""A versioned folder of JSON and Orbax arrays that is replaced atomically.

`manifest.json` names the folder of arrays that goes with it. New arrays are written beside the old ones, the
manifest is swapped by a rename, and only then do the old arrays go, so a kill at any moment leaves a whole copy.
"""

import json
import textwrap
import zlib
from typing import Any

import jax
import numpy as np
from etils import epath
from orbax.checkpoint import v1 as orbax

from slotjax.buckets import reaching
from slotjax.devices import together
from slotjax.errors import SlotjaxError
from slotjax.files import is_local, write_json

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_ARRAYS = ("arrays-0", "arrays-1")


def exists(folder: epath.Path) -> bool:
    with reaching(folder):
        return (folder / _MANIFEST).exists()


def write(folder: epath.Path, contents: dict[str, Any], arrays: Any) -> None:
    """Every process must call this; the first one writes."""
    arrays = jax.device_get(arrays)
    current = _current_arrays(folder)
    name = _ARRAYS[current == _ARRAYS[0]]
    with together() as leads:
        if leads:
            folder.mkdir(parents=True, exist_ok=True)
            _remove_arrays(folder, but=current)
    try:
        with _uncompressed():
            orbax.save(folder / name, arrays)
    except ValueError as error:
        question = "Is the disk full?" if is_local(folder) else "Can you reach the bucket and write to it?"
        raise SlotjaxError(f"{folder}: could not be written. {question} ({error!s:.200})") from error
    with together() as leads:
        if leads:
            manifest = {"format_version": FORMAT_VERSION, "arrays": name, "checksum": checksum(arrays), **contents}
            write_json(folder / _MANIFEST, manifest, indent=None)
            _remove_arrays(folder, but=name)


def _current_arrays(folder: epath.Path) -> str | None:
    """From the start of the manifest, which can be long."""
    if not exists(folder):
        return None
    with (folder / _MANIFEST).open("rb") as file:
        start = file.read(100)
    return next((name for name in _ARRAYS if name.encode() in start), None)


def _remove_arrays(folder: epath.Path, but: str | None) -> None:
    """What a kill left half written goes too. A bucket has no empty folders to list."""
    for path in list(folder.iterdir()) if folder.exists() else ():
        if path.name.startswith(_ARRAYS) and path.name != but:
            path.rmtree()


def manifest_of(folder: epath.Path) -> dict[str, Any]:
    """The contents alone, of a folder that `read` has checked."""
    return json.loads((folder / _MANIFEST).read_bytes())


def read(folder: epath.Path) -> tuple[dict[str, Any], Any]:
    """What `write` was given, with NumPy arrays."""
    content = (folder / _MANIFEST).read_bytes()
    try:
        manifest = json.loads(content)
        if manifest["format_version"] > FORMAT_VERSION:
            raise SlotjaxError(
                f"{folder} has format version {manifest['format_version']}, and this slotjax reads up to "
                f"{FORMAT_VERSION}. Upgrade slotjax."
            )
        arrays = orbax.load(folder / manifest["arrays"])
        if checksum(arrays) != manifest["checksum"]:
            raise ValueError("wrong checksum")
    except SlotjaxError, PermissionError:
        raise
    except Exception as error:  # Orbax and TensorStore raise all kinds, bare Exception included.
        if (folder / _MANIFEST).read_bytes() != content:
            return read(folder)  # A live run has just replaced it.
        cause = textwrap.shorten(str(error).partition(". ")[0], 200)
        remedy = "Restore it from a copy, or move it away and train again."
        raise SlotjaxError(f"{folder} is damaged or cannot be read ({cause}). {remedy}") from error
    return manifest, arrays


def _uncompressed() -> orbax.Context:
    """Weights hardly shrink."""
    context = orbax.Context()
    context.array.saving.use_compression = False
    return context


def checksum(arrays: Any) -> int:
    total = 0
    for leaf in jax.tree.leaves(arrays):
        total = zlib.crc32(np.ascontiguousarray(leaf).data, total)
    return total
