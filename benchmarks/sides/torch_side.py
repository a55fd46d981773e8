"""The default recipe's network in PyTorch, with a slotjax model's own weights, so that it builds the same records.

Each distinct word is embedded once, and batches hold sentences of one length, so they need no mask.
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

# Few sizes, since oneDNN spends milliseconds on each new shape.
_BATCH_SIZES = (128, 32, 8)
_RUN = re.compile(r"(.)\1\1+")


class Network:
    def __init__(self, folder: str) -> None:
        names, arrays = json.loads(Path(folder, "names.json").read_bytes()), dict(np.load(Path(folder, "weights.npz")))
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        self.tags, self.intents = np.array(names["tags"], object), names["intents"]
        self.words, self.affixes = arrays["embedder.words.table"], arrays["embedder.affixes.table"]
        self.word_ids = dict(zip(names["words"], itertools.count(len(self.words) - len(names["words"]))))
        self.vector_of = functools.cache(self._vector_of)
        incoming, biases = weights["encoder.input.kernel"].T.chunk(2), weights["encoder.input.bias"].chunk(2)
        self.directions = list(
            map(PackedLSTM, incoming, weights["encoder.recurrent"].mT, biases, (False, True), strict=True)
        )
        self.slot_output = PackedLinear(weights["head.output.kernel"].T, weights["head.output.bias"])
        self.intent_kernel, self.intent_bias = (weights[f"intent_head.output.{name}"] for name in ("kernel", "bias"))
        self.crf = Crf(*(arrays[f"head.{name}"] for name in ("transitions", "start", "end", "sharpness")))

    @torch.inference_mode()
    def __call__(self, texts: list[str]) -> list[jobs.Record]:
        sentences, by_length, records = [text.split() for text in texts], defaultdict(list), [{}] * len(texts)
        for index, words in enumerate(sentences):
            by_length[len(words)].append(index)
        for batch in itertools.chain.from_iterable(map(_batches, by_length.values())):
            answers = self._answers([sentences[index] for index in batch])
            for index, (tags, opening, closing, intent, certainty) in zip(batch, answers, strict=True):
                confidence = functools.partial(_confidence, opening, closing)
                record = records[index] = record_of(texts[index], sentences[index], tags, confidence)
                record["intent"], record["intent_confidence"] = self.intents[intent], round(certainty, 4)
        return records

    def _answers(self, sentences: list[list[str]]) -> Iterator[tuple]:
        joined = bytearray().join(map(self.vector_of, itertools.chain.from_iterable(zip(*sentences, strict=True))))
        vectors = torch.frombuffer(joined, dtype=torch.float32).view(len(sentences[0]), len(sentences), -1)
        states = torch.cat([direction(vectors) for direction in self.directions], 2)
        certainties, intents = self.intent_bias.addmm(states.amax(0), self.intent_kernel).softmax(1).max(1)
        tags, opening, closing = self.crf.decode(self.slot_output(states).mT.contiguous().numpy())
        columns = self.tags[tags].T, opening.T, closing.T, intents, certainties
        return zip(*(column.tolist() for column in columns), strict=True)

    def _vector_of(self, word: str) -> bytes:
        """As slotjax embeds an uncased word: its own row, beside the sum of its prefixes', suffixes' and shape's."""
        word = word.casefold()
        shape = _RUN.sub(r"\1\1", "".join("0" if char.isdigit() else "a" if char.isalpha() else char for char in word))
        keys = f"<3{word[:3]}", f"<5{word[:5]}", f">1{word[-1:]}", f">2{word[-2:]}", f">3{word[-3:]}", f"={shape}"
        spelling = self.affixes.take([zlib.crc32(key.encode()) % len(self.affixes) for key in keys], 0).sum(0)
        return self.words[self.word_ids.get(word, 0)].tobytes() + (spelling * len(keys) ** -0.5).tobytes()


def _batches(group: list[int]) -> Iterator[list[int]]:
    """The last batch is filled up with copies, unless it is a single sentence."""
    while len(group) > 1:
        size = next((size for size in _BATCH_SIZES if size <= len(group)), _BATCH_SIZES[-1])
        yield group[:size] + group[:1] * (size - len(group))
        group = group[size:]
    if group:
        yield group


def _confidence(opening: list[float], closing: list[float], first: int, last: int) -> float:
    return opening[first] * closing[last]


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    jobs.main(Network)
