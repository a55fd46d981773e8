"""spaCy with nothing but its entity recognizer: split at spaces, no pipeline around it, and no confidences.

train MODEL TRAIN.jsonl EPOCHS
"""

import random

import jobs
import spacy
from records import record_of
from spacy.tokens import Doc
from spacy.training import Example

_BATCH_SIZE = 256


def train(model: str, data: str, epochs: str) -> None:
    spacy.util.fix_random_seed(0)
    # The multi-language class loads without English's tokenizer exceptions.
    pipeline = spacy.blank("xx")
    pipeline.add_pipe("ner")
    examples = [
        Example(Doc(pipeline.vocab, row["tokens"]), Doc(pipeline.vocab, row["tokens"], ents=row["tags"]))
        for row in jobs.read_examples(data)
    ]
    optimizer = pipeline.initialize(lambda: examples)
    for _ in range(int(epochs)):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, 32):
            pipeline.update(batch, sgd=optimizer, drop=0.1)
    pipeline.to_disk(model)


def load(model: str) -> jobs.Tagger:
    pipeline = spacy.load(model)
    recognizer, vocab = pipeline.get_pipe("ner"), pipeline.vocab

    def tag(texts: list[str]) -> list[jobs.Record]:
        sentences = [text.split() for text in texts]
        documents = recognizer.pipe([Doc(vocab, words) for words in sentences], batch_size=_BATCH_SIZE)
        return list(map(record_of, texts, sentences, map(_tags, documents), strict=True))

    return tag


def _tags(document: Doc) -> list[str]:
    return [f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type else "O" for token in document]


if __name__ == "__main__":
    jobs.main(load, train=train)
