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
        encodings = self._tokenizer.encode_batch(distinct, add_special_tokens=False)
        pieces_of = {word: found.ids or [self.unknown_id] for word, found in zip(distinct, encodings, strict=True)}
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
        encodings = self._tokenizer.encode_batch(list(counts), add_special_tokens=False)
        unknown = (
            count for count, found in zip(counts.values(), encodings, strict=True) if self.unknown_id in found.ids
        )
        return sum(unknown) / counts.total()

    def whole_words(self) -> list[str]:
        """The words that are one piece, in the vocabulary's order."""
        ids = range(self._tokenizer.get_vocab_size())
        words = [word.strip() for word in self._tokenizer.decode_batch([[piece] for piece in ids])]
        encodings = self._tokenizer.encode_batch(words, add_special_tokens=False)
        return [word for piece, word, found in zip(ids, words, encodings, strict=True) if word and found.ids == [piece]]

    @cached_property
    def _tokenizer(self) -> Any:
        import tokenizers  # Only pretrained models need it.

        tokenizer = tokenizers.Tokenizer.from_str(self.definition)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # A user's "[SEP]" is text.
        tokenizer.encode_special_tokens = True
        return tokenizer
