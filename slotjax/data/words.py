"""Words to ids: a vocabulary fitted on the training sentences, and hashed spelling features."""

import itertools
import re
import unicodedata
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slotjax.data.batching import Columns, Ragged
from slotjax.data.memo import Memo
from slotjax.records import Example

Sentences = Sequence[Sequence[str]]

_DIGIT = re.compile(r"\d")
_RUN = re.compile(r"(.)\1{2,}")
_PREFIX_LENGTHS = (3, 5)
_SUFFIX_LENGTHS = (1, 2, 3)
_AFFIXES = len(_PREFIX_LENGTHS) + len(_SUFFIX_LENGTHS) + 1


def normal_form(word: str, fold_digits: bool = False) -> str:
    """The form under which spellings of one word meet: case, Unicode variants and, on request, digits."""
    word = unicodedata.normalize("NFKC", word).casefold().replace("’", "'")
    return _DIGIT.sub("0", word) if fold_digits else word


@dataclass(frozen=True)
class WordFeatures:
    """Gives the inputs "words" and, with `affix_rows`, "affixes".

    The first `unknown_rows` ids stand for words outside the vocabulary, each of which is hashed to one of them.
    """

    words: Sequence[str]
    counts: Sequence[int]
    fold_digits: bool = False
    unknown_rows: int = 1
    affix_rows: int = 0
    # Capitals are a feature only if the training sentences show what they mean.
    cased: bool = False

    @classmethod
    def fit(
        cls,
        examples: Sequence[Example],
        *,
        min_count: int = 1,
        fold_digits: bool = False,
        unknown_rows: int = 1,
        affix_rows: int = 0,
        more_words: Iterable[str] = (),
    ) -> WordFeatures:
        """`more_words` count as if they stood in the examples."""
        counts: Counter[str] = Counter()
        for word, count in Counter(_flat([*(example.tokens for example in examples), more_words])).items():
            counts[normal_form(word, fold_digits)] += count
        kept = {word: count for word, count in counts.most_common() if count >= min_count}
        mixed_case = sum(example.text not in (example.text.lower(), example.text.upper()) for example in examples)
        return cls(
            list(kept), list(kept.values()), fold_digits, unknown_rows, affix_rows, mixed_case > len(examples) / 5
        )

    @property
    def size(self) -> int:
        """Rows that the word table needs."""
        return self.unknown_rows + len(self.words)

    def encode(self, sentences: Sentences) -> Columns:
        flat = np.frombuffer(b"".join(map(self._remembered_ids.__getitem__, _flat(sentences))), np.int32)
        ids = flat.reshape(-1, 1 + _AFFIXES * bool(self.affix_rows))
        words = Ragged.of(ids[:, 0], map(len, sentences))
        return {"words": words, "affixes": Ragged(ids[:, 1:], words.starts)} if self.affix_rows else {"words": words}

    def drop_words(self, columns: Columns, strength: float, rng: np.random.Generator) -> Columns:
        """Trains the unknown word: a word seen n times becomes it with probability strength / (strength + n)."""
        words = columns["words"]
        assert isinstance(words, Ragged)
        counts = np.concatenate([np.zeros(self.unknown_rows), self.counts])[words.values]
        dropped = rng.random(len(counts)) < strength / (strength + counts)
        unknown = rng.integers(self.unknown_rows, size=len(counts), dtype=np.int32)
        return {**columns, "words": words._replace(values=np.where(dropped, unknown, words.values))}

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words, self.unknown_rows)}

    @cached_property
    def _remembered_ids(self) -> Memo[bytes]:
        return Memo(self._packed_ids)

    def _packed_ids(self, word: str) -> bytes:
        """The word's id and then its affixes', as bytes, which join faster than lists become an array."""
        form = normal_form(word, self.fold_digits)
        return array("i", [self._id(form), *(self._affix_ids(word, form) if self.affix_rows else ())]).tobytes()

    def _id(self, form: str) -> int:
        return _looked_up(form, self._ids) or _hash(form) % self.unknown_rows

    def _affix_ids(self, word: str, form: str) -> list[int]:
        keys = [f"<{length}{form[:length]}" for length in _PREFIX_LENGTHS]
        keys += [f">{length}{form[-length:]}" for length in _SUFFIX_LENGTHS]
        keys.append("=" + _shape(word if self.cased else form))
        return [_hash(key) % self.affix_rows for key in keys]


@dataclass(frozen=True)
class KnownWords:
    """Gives the input "known": a word's place in `words` counted from 1, or 0."""

    words: Sequence[str]

    def encode(self, sentences: Sentences) -> Columns:
        ids = np.fromiter(map(self._remembered_ids.__getitem__, _flat(sentences)), np.int32)
        return {"known": Ragged.of(ids, map(len, sentences))}

    @cached_property
    def _remembered_ids(self) -> Memo[int]:
        ids = {word: index for index, word in enumerate(self.words, 1)}
        return Memo(lambda word: _looked_up(normal_form(word), ids))


def _looked_up(form: str, ids: dict[str, int]) -> int:
    return ids.get(form, 0) or (0 if form.isascii() else ids.get(_without_accents(form), 0))


def _flat(sentences: Iterable[Iterable[str]]) -> Iterable[str]:
    return itertools.chain.from_iterable(sentences)


def _hash(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "surrogatepass"))


def _shape(word: str) -> str:
    if word.isascii() and word.isalpha() and word.islower():
        return "aa"[: len(word)]
    classes = ("0" if char.isdigit() else "A" if char.isupper() else "a" if char.isalpha() else char for char in word)
    return _RUN.sub(r"\1\1", "".join(classes))


def _without_accents(form: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFD", form) if not "\u0300" <= char <= "\u036f")
