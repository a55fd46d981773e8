"""The default recipe's network in PyTorch, with a slotjax model's own weights, so that it builds the same records.

Each distinct word is looked up once, and batches hold sentences of one length, so there is no padding or mask.
"""

import functools
import itertools
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import jobs
import numpy as np
import torch
from numpy_crf import Crf
from onednn import PackedLinear, PackedLSTM
from records import record_of

_BATCH_SIZE = 128
_RUN = re.compile(r"(.)\1\1+")


class Network:
    def __init__(self, folder: str) -> None:
        names, arrays = json.loads(Path(folder, "names.json").read_bytes()), dict(np.load(Path(folder, "weights.npz")))
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        self.tags, self.intents = np.array(names["tags"], object), names["intents"]
        self.words, self.affixes = weights["embedder.words.table"], weights["embedder.affixes.table"]
        self.word_ids = dict(zip(names["words"], itertools.count(len(self.words) - len(names["words"]))))
        self.ids_of = functools.cache(self._ids_of)
        incoming, biases = weights["encoder.input.kernel"].T.chunk(2), weights["encoder.input.bias"].chunk(2)
        self.directions = list(map(PackedLSTM, incoming, weights["encoder.recurrent"].mT, biases, (False, True)))
        self.slot_output, self.intent_output = (
            PackedLinear(weights[f"{head}.output.kernel"].T, weights[f"{head}.output.bias"])
            for head in ("head", "intent_head")
        )
        self.crf = Crf(*(arrays[f"head.{name}"] for name in ("transitions", "start", "end", "sharpness")))

    @torch.inference_mode()
    def __call__(self, texts: list[str]) -> list[jobs.Record]:
        sentences, by_length, records = [text.split() for text in texts], defaultdict(list), [{}] * len(texts)
        for index, words in enumerate(sentences):
            by_length[len(words)].append(index)
        for group in by_length.values():
            for start in range(0, len(group), _BATCH_SIZE):
                batch = group[start : start + _BATCH_SIZE]
                answers = self._answers([sentences[index] for index in batch])
                for index, (tags, opening, closing, intent, certainty) in zip(batch, answers, strict=True):
                    confidence = functools.partial(_confidence, opening, closing)
                    record = records[index] = record_of(texts[index], sentences[index], tags, confidence)
                    record["intent"], record["intent_confidence"] = self.intents[intent], round(certainty, 4)
        return records

    def _answers(self, sentences: list[list[str]]) -> Iterator[tuple]:
        packed = bytearray().join(map(self.ids_of, itertools.chain.from_iterable(zip(*sentences, strict=True))))
        ids = torch.frombuffer(packed, dtype=torch.int32).view(len(sentences) * len(sentences[0]), -1)
        spelling = torch.nn.functional.embedding_bag(ids[:, 1:], self.affixes, mode="sum") * (ids.shape[1] - 1) ** -0.5
        vectors = torch.cat([self.words.index_select(0, ids[:, 0]), spelling], 1).unflatten(0, (-1, len(sentences)))
        states = torch.cat([direction(vectors) for direction in self.directions], 2)
        certainties, intents = self.intent_output(states.amax(0)).softmax(1).max(1)
        tags, opening, closing = self.crf.decode(self.slot_output(states).mT.contiguous().numpy())
        columns = self.tags[tags].T, opening.T, closing.T, intents, certainties
        return zip(*(column.tolist() for column in columns), strict=True)

    def _ids_of(self, word: str) -> bytes:
        """The rows that slotjax gives an uncased word: its own, then its prefixes', suffixes' and shape's."""
        word = word.casefold()
        shape = _RUN.sub(r"\1\1", "".join("0" if char.isdigit() else "a" if char.isalpha() else char for char in word))
        keys = f"<3{word[:3]}", f"<5{word[:5]}", f">1{word[-1:]}", f">2{word[-2:]}", f">3{word[-3:]}", f"={shape}"
        rows = self.affixes.shape[0]
        ids = [self.word_ids.get(word, 0), *(zlib.crc32(key.encode()) % rows for key in keys)]
        return np.array(ids, np.int32).tobytes()


def _confidence(opening: list[float], closing: list[float], first: int, last: int) -> float:
    return opening[first] * closing[last]


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    jobs.main(Network)
