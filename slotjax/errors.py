"""The error that users see."""

import difflib
import signal
from collections.abc import Collection, Iterable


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
    nearest = difflib.get_close_matches(wrong, names, n=1, cutoff=0.75 * (len(names) > 1))
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."


def check_among(choices: Collection[str], names: Iterable[str], kind: str) -> None:
    for name in names:
        if name not in choices:
            raise SlotjaxError(f"There is no {kind} {name}. {suggest(str(name), choices)}")
