"""Costly arrays on a local disk, made by one process and mapped into the memory of the others."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

import filelock
import numpy as np

from slotjax.errors import SlotjaxError

log = logging.getLogger(__name__)


def cached_array(folder: Path, source: str, make: Callable[[], np.ndarray]) -> np.ndarray:
    """What `make` returns, which must follow from `source` alone."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{hashlib.sha256(source.encode()).hexdigest()}.npy"
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            array, partial = make(), path.with_suffix(".partial.npy")
            try:
                np.save(partial, array)
            except OSError as error:
                partial.unlink(missing_ok=True)
                log.warning("%s has no room for %s MB (%s). Going on without.", folder, array.nbytes // 10**6, error)
                return array
            partial.replace(path)
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (ValueError, EOFError) as error:
        raise SlotjaxError(f"{path} is damaged ({error}). Delete it, and it is made again.") from error
