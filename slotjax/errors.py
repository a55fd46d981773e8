"""The error that users see."""

import contextlib
import difflib
import signal
import traceback
from collections.abc import Iterable, Iterator


class SlotjaxError(Exception):
    """A mistake that the user can mend. The command prints its message without a traceback."""

    exit_code = 1


class Interrupted(SlotjaxError):
    """Training stopped on a signal, after saving its state."""

    def __init__(self, message: str, signal_number: int = signal.SIGTERM) -> None:
        super().__init__(message)
        self.exit_code = 128 + signal_number


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them."""
    names = sorted(choices)
    nearest = difflib.get_close_matches(wrong, names, n=1, cutoff=0.75)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."


@contextlib.contextmanager
def users_code(path: str) -> Iterator[None]:
    """Turns any failure of a Python file that the user wrote into a message with its line."""
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        raise SlotjaxError(f"{path}{f':{lines[-1]}' if lines else ''}: {' '.join(str(error).split())}") from error
