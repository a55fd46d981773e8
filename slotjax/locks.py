"""One run at a time in a workdir."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Iterator

import filelock
from etils import epath

from slotjax.errors import SlotjaxError
from slotjax.files import is_local

log = logging.getLogger(__name__)

_NAME = ".lock"
HEARTBEAT_SECONDS = 10.0


@contextlib.contextmanager
def locked(folder: epath.Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            path = folder / _NAME
            stack.enter_context(filelock.FileLock(path, blocking=False) if is_local(path) else _heartbeat(path))
        except filelock.Timeout as error:
            raise SlotjaxError(f"Another run is using {folder}. Wait for it, or choose another --workdir.") from error
        yield


@contextlib.contextmanager
def _heartbeat(path: epath.Path) -> Iterator[None]:
    """A bucket has no locks. A live run keeps rewriting a file, and one that a killed run left stays the same."""
    if before := _last_beat(path):
        log.info("Waiting up to %.0f s to see whether another run is using %s.", 2.5 * HEARTBEAT_SECONDS, path.parent)
        for _ in range(10):
            time.sleep(HEARTBEAT_SECONDS / 4)
            if _last_beat(path) not in (before, None):
                raise filelock.Timeout(str(path))
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with contextlib.suppress(Exception):  # One lost beat must not end them all.
                path.write_text(uuid.uuid4().hex)

    path.write_text(uuid.uuid4().hex)
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        path.unlink(missing_ok=True)


def _last_beat(path: epath.Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:  # Also when a beat replaces it during the read.
        return None
