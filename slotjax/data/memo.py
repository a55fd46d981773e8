"""Most words of a text have come before, so the work on each is kept."""

from collections.abc import Callable

_MAX_WORDS = 2**16
# In a script without spaces, a whole sentence arrives as one word, and will not come again.
_MAX_CHARACTERS = 32


class Memo[T](dict[str, T]):
    """`memo[word]` is `compute(word)`. It forgets everything when it is full."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> T:
        value = self._compute(word)
        if len(word) <= _MAX_CHARACTERS:
            if len(self) >= _MAX_WORDS:
                self.clear()
            self[word] = value
        return value
