"""Reaching Cloud Storage, with a message where that fails."""

import contextlib
import logging
from collections.abc import Iterator

from etils import epath

from slotjax.errors import SlotjaxError
from slotjax.files import PathLike

_BUCKET_CLIENTS = ("gcsfs", "aiohttp", "requests", "google.auth", "google.api_core")
_known_buckets: set[str] = set()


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
