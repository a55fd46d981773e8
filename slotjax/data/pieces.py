"""Words to the word pieces of a pretrained encoder."""

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from slotjax.data.batching import Columns, Ragged
from slotjax.data.words import Sentences


@dataclass(frozen=True)
class PieceFeatures:
    """Gives "pieces", "piece_mask" and "piece_word" for each piece, and "first_piece" for each word."""

    # The contents of a Hugging Face tokenizer.json.
    definition: str
    # Stands for a word that yields no pieces, so that it keeps its place.
    unknown_id: int

    def encode(self, sentences: Sentences) -> Columns:
        distinct = list(dict.fromkeys(itertools.chain.from_iterable(sentences)))
        pieces_of = {word: ids or [self.unknown_id] for word, ids in zip(distinct, self._ids(distinct), strict=True)}
        pieces, piece_word, first_piece, lengths = (list[int]() for _ in range(4))
        for words in sentences:
            length = 0
            for position, word in enumerate(words):
                first_piece.append(length)
                pieces += pieces_of[word]
                piece_word += [position] * len(pieces_of[word])
                length += len(pieces_of[word])
            lengths.append(length)
        return {
            "pieces": Ragged.of(np.array(pieces, np.int32), lengths),
            "piece_mask": Ragged.of(np.ones(len(pieces), bool), lengths),
            "piece_word": Ragged.of(np.array(piece_word, np.int32), lengths),
            "first_piece": Ragged.of(np.array(first_piece, np.int32), map(len, sentences)),
        }

    def unknown_share(self, sentences: Sentences) -> float:
        counts = Counter(itertools.chain.from_iterable(sentences))
        unknown = [self.unknown_id in ids for ids in self._ids(list(counts))]
        return sum(itertools.compress(counts.values(), unknown)) / counts.total()

    def whole_words(self) -> list[str]:
        """The words that are one piece, in the vocabulary's order."""
        words = [self._tokenizer.decode([piece]).strip() for piece in range(self._tokenizer.get_vocab_size())]
        return [words[piece] for piece, ids in enumerate(self._ids(words)) if words[piece] and ids == [piece]]

    def _ids(self, words: list[str]) -> list[list[int]]:
        # A user's "[SEP]" is text.
        encodings = self._tokenizer.encode_batch(
            words, add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
        )
        return [encoding.ids for encoding in encodings]

    @cached_property
    def _tokenizer(self) -> Any:
        import tokenizers  # Only pretrained models need it.

        return tokenizers.Tokenizer.from_str(self.definition).compile()
