"""Users' Python files: configs, experiments and extensions."""

import contextlib
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from slotjax.errors import SlotjaxError


@contextlib.contextmanager
def running(path: str) -> Iterator[dict[str, Any]]:
    """The file's names. It may import its neighbours, and any failure becomes a message with its line."""
    folder = os.path.dirname(os.path.abspath(path))
    sys.path.append(folder)
    try:
        yield runpy.run_path(path)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        # A locked ConfigDict goes on to print all its fields as objects.
        message = " ".join(str(error).split()).partition(" Other fields present")[0]
        raise SlotjaxError(f"{path}{f':{lines[-1]}' if lines else ''}: {message}") from error
    finally:
        sys.path.remove(folder)
