"""Paths, local or `gs://`, and writes that never leave half a file."""

import contextlib
import json
import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any

from etils import epath

from slotjax.errors import SlotjaxError

PathLike = str | os.PathLike[str]
_LINE_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)
_BUCKET_CLIENTS = ("gcsfs", "aiohttp", "requests", "google.auth", "google.api_core")
_known_buckets: set[str] = set()


def is_local(path: PathLike) -> bool:
    return "://" not in str(path)


def absolute(path: PathLike) -> epath.Path:
    """Orbax needs absolute paths."""
    return epath.Path(os.path.abspath(os.path.expanduser(path)) if is_local(path) else path)


@contextlib.contextmanager
def reaching(path: PathLike) -> Iterator[None]:
    """For work on a path that may be in a bucket: listings are fresh, and a failure there gets a message."""
    if not str(path).startswith("gs://"):
        yield
        return
    try:
        _connect("gs://" + str(path).split("/")[2])
        yield
    except Exception as error:
        refused = isinstance(error, OSError) and str(error).startswith("Forbidden")
        if not (refused or type(error).__module__.startswith(_BUCKET_CLIENTS)):
            raise
        raise SlotjaxError(
            f"{path}: the bucket refused access or did not answer ({' '.join(str(error).split()):.200}). "
            "Check the network and your rights to it, or log in with `gcloud auth application-default login`."
        ) from error


def _connect(bucket: str) -> None:
    if bucket in _known_buckets:
        return
    # gcsfs logs a traceback for each error that it also raises.
    logging.getLogger("gcsfs").setLevel(logging.CRITICAL)
    # It also keeps listings for ever, and would miss what TensorStore and other hosts write.
    listings = epath.backend.fsspec_backend.fs(bucket).dircache
    listings.use_listings_cache = False
    listings.clear()
    try:
        # An empty bucket seems not to exist to an account that may only use its objects.
        if not epath.Path(bucket).exists():
            list(epath.Path(bucket).iterdir())
    except FileNotFoundError as error:
        raise SlotjaxError(f"There is no bucket {bucket}. Check its name, or create it.") from error
    except OSError as error:
        if not str(error).startswith("Forbidden"):  # An account may have rights to one folder only.
            raise
    _known_buckets.add(bucket)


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
