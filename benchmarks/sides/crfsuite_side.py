"""CRFsuite in its fastest form: features as bytes, made once for each distinct word, and no marginals.

train MODEL TRAIN.jsonl lbfgs|pa ITERATIONS
"""

import functools

import jobs
import pycrfsuite
from records import record_of

_PENALTIES = {"lbfgs": {"c1": 0.05, "c2": 0.05}}


@functools.cache
def _features_of(word: str) -> tuple[bytes, ...]:
    """The word in each place of a window of five, its spelling, and as the sentence's first and last."""
    spelling = (f"<{word[:3]}", f">{word[-3:]}", f"#{word.isdigit():d}")
    return tuple(key.encode() for key in (*(place + word for place in "abcde"), *spelling, f"^{word}", f"${word}"))


def _features(words: list[str]) -> list[tuple[bytes, ...]]:
    row = list(map(_features_of, ("<s>", "<s>", *words, "</s>", "</s>")))
    first, last = row[2][8], row[-3][9]
    return [
        (a[0], b[1], c[2], d[3], e[4], c[5], c[6], c[7], b[1] + b" " + c[2], c[2] + b" " + d[3], first, last)
        for a, b, c, d, e in zip(row, row[1:], row[2:], row[3:], row[4:], strict=False)
    ]


def train(model: str, data: str, algorithm: str, iterations: str) -> None:
    trainer = pycrfsuite.Trainer(algorithm, {"max_iterations": int(iterations), **_PENALTIES.get(algorithm, {})}, False)
    for example in jobs.read_examples(data):
        trainer.append(_features(example["tokens"]), example["tags"])
    trainer.train(model)


def load(model: str) -> jobs.Tagger:
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    return lambda texts: [record_of(text, words := text.split(), tagger.tag(_features(words))) for text in texts]


if __name__ == "__main__":
    jobs.main(load, train=train)
