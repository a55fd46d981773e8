import jax
import numpy as np
from helpers import CODEC, SMALL
from hypothesis import given
from hypothesis import strategies as st

import slotjax
from slotjax.data.augment import ValueSwap, values_by_slot
from slotjax.data.batching import choose_widths, in_shuffled_runs, prediction_plans, training_plans
from slotjax.data.open_slots import find_open_slots
from slotjax.epochs import Epoch, batches_of

LENGTHS = st.lists(st.integers(1, 40) | st.integers(1, 6000), min_size=1, max_size=80).map(np.array)


def assert_each_sentence_once_and_whole(plans, lengths):
    assert sorted(np.concatenate([plan.sentences for plan in plans])) == list(range(len(lengths)))
    assert all(lengths[plan.sentences].max() <= plan.width and len(plan.sentences) <= plan.rows for plan in plans)


@given(LENGTHS, st.integers(1, 9), st.integers(1, 8), st.integers(0, 3))
def test_training_drops_and_cuts_nothing(lengths, batch_size, buckets, growth):
    plans = training_plans(lengths + growth, batch_size, choose_widths(lengths, buckets), np.random.default_rng(0))
    assert_each_sentence_once_and_whole(plans, lengths + growth)


@given(LENGTHS)
def test_prediction_drops_and_cuts_nothing(lengths):
    assert_each_sentence_once_and_whole(list(prediction_plans(lengths)), lengths)


def test_a_long_sentence_does_not_widen_its_neighbours():
    plans = prediction_plans(np.array([8] * 300 + [5000]))
    assert sorted((len(plan.sentences), plan.width) for plan in plans) == [(1, 6144), (108, 8), (192, 8)]


def test_batches_hold_the_sentences_in_an_order_that_follows_the_seed():
    def sentences(seed):
        batches = slotjax.shuffled_batches(CODEC.encode(SMALL.train), 5, seed=seed)
        rows = [
            row
            for inputs, targets in batches
            for row in zip(inputs["words"], targets["tags"], inputs["mask"], strict=True)
        ]
        names, tags = [None, *CODEC.features.words], CODEC.labels.tags
        return [
            ([names[w] for w in words[real]], [tags[t] for t in ids[real]]) for words, ids, real in rows if real.any()
        ]

    assert sorted(sentences(0)) == sorted((example.tokens, example.tags) for example in SMALL.train)
    assert sentences(0) == sentences(0) != sentences(1)


def test_spellings_meet_and_unknown_words_are_hashed():
    features = slotjax.WordFeatures.fit(
        [slotjax.Example.from_words(["cafe", "12"], ["O", "O"])], fold_digits=True, unknown_rows=64
    )
    ids = features.encode([["cafe", "CAFÉ", "12", "97", "tea", "milk", "Tea"]])["words"].values.tolist()
    assert ids[:4] == [64, 64, 65, 65]
    assert 64 > ids[4] == ids[6] != ids[5]


def test_swapped_values_come_from_the_same_slot():
    swapped = ValueSwap(SMALL.train, 0.5)(SMALL.train, np.random.default_rng(0))
    before, after = values_by_slot(SMALL.train), values_by_slot(swapped)
    assert before != after
    assert all(len(after[slot]) == len(before[slot]) and set(after[slot]) <= set(before[slot]) for slot in before)


def test_open_slots_include_those_of_the_paper(corpora):
    found = find_open_slots(slotjax.read_examples(corpora / "snips/train"))
    assert {"playlist", "object_name", "entity_name", "album", "movie_name", "track", "poi", "geographic_poi"} < set(
        found
    )
    assert not {"cuisine", "sort", "best_rating", "genre", "service", "movie_type"} & set(found)


def test_data_on_the_device_gives_the_batches_that_the_host_pads():
    config = slotjax.load_config("default", {"train.steps_per_call": 3, "train.batch_size": 5})
    recipe = slotjax.build_recipe(config, SMALL)
    rng = np.random.default_rng(0)
    # The second seed has fewer sentences, so it gets filler.
    encoded = [recipe.codec.encode(recipe.augment(SMALL.train[:count], rng)) for count in (48, 31)]
    runs = [in_shuffled_runs(training_plans(each.lengths(), 5, [32], rng), 3, rng) for each in encoded]
    on_host, on_device = (Epoch(encoded, runs, resident) for resident in (False, True))
    assert len(on_host) == len(on_device) > 1
    for padded, numbered in zip(on_host, on_device, strict=True):
        assert padded.resident is None and numbered.resident is not None
        jax.tree.map(np.testing.assert_array_equal, jax.jit(batches_of)(numbered), padded.batches)
