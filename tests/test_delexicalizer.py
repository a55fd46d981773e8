import numpy as np

from slotjax import Example
from slotjax.data.delexicalizer import Delexicalizer
from slotjax.data.sentences import Tagged

TRAIN = [
    Example.from_words(["play", "blue", "train"], ["O", "B-track", "I-track"]),
    Example.from_words(["play", "blue"], ["O", "B-track"]),
    Example.from_words(["play", "play"], ["O", "B-track"]),
]


def stand_in(sentences):
    """Knows "play" and the placeholder, and guesses at other words: "red" is a track, the rest outside."""
    known = {"play": "O", "<track>": "B-track"}
    return [
        Tagged(
            [known.get(word, "B-track" if word == "red" else "O") for word in words],
            [0.5] * len(words),
            {"entropy": [float(word not in known) for word in words]},
        )
        for words in sentences
    ]


def test_copies_hold_placeholders():
    copies = Delexicalizer.fit(TRAIN, ["track"], False, 0.1).copies(TRAIN[:1], 1.0, np.random.default_rng(0))
    assert copies == [Example.from_words(["play", "<track>"], ["O", "B-track"])]


def test_greedy_replaces_the_longest_match_but_not_common_words():
    (answer,) = Delexicalizer.fit(TRAIN, ["track"], False, 0.1).tag([["play", "Blue", "train", "now"]], stand_in)
    assert (answer.tags, answer.confidence) == (["O", "B-track", "I-track", "O"], [0, 0, 0.5, 0])


def test_iterative_absorbs_uncertain_neighbours():
    def tags(threshold):
        return (
            Delexicalizer.fit(TRAIN, ["track"], True, threshold).tag([["play", "red", "hot", "sun"]], stand_in)[0].tags
        )

    assert tags(0.1) == ["O", "B-track", "I-track", "I-track"]
    assert tags(2.0) == ["O", "B-track", "O", "O"]
