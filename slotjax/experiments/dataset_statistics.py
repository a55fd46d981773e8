"""The statistics in Table 1 of Yan et al. 2020."""

from slotjax.data.open_slots import find_open_slots
from slotjax.records import Corpus
from slotjax.tags import OUTSIDE


def dataset_statistics(corpus: Corpus) -> dict[str, float]:
    vocabulary = {word for example in corpus.train for word in example.tokens}
    test_words = [word for example in corpus.test for word in example.tokens]
    unseen = sum(word not in vocabulary for word in test_words)
    open_slots = find_open_slots(corpus.train) if corpus.open_slots is None else corpus.open_slots
    return {
        "vocabulary": len(vocabulary),
        "unseen test words, %": round(100 * unseen / max(len(test_words), 1), 2),
        "slots": len({tag[2:] for example in corpus.train for tag in example.tags if tag != OUTSIDE}),
        "open-vocabulary slots": len(open_slots),
    } | {f"{split} sentences": len(examples) for split, examples in corpus.splits().items()}
