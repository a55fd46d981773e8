from collections import Counter

import numpy as np
import pytest
from helpers import SIMPLEST_FLAGS, SMALL, TINY

import slotjax
from slotjax.data.augment import ValueSwap, values_by_slot
from slotjax.data.text_files import read_values
from slotjax.metrics import value_hash
from slotjax.saving import seen_values_of

SLOTS = ["artist", "song_title"]
SLOT = max(values_by_slot(SMALL.train).items(), key=lambda item: len(item[1]))[0]


@pytest.mark.parametrize(
    "content",
    [
        b"Blue Train\nSo What, Live\n",
        b"\xef\xbb\xbfBlue Train\r\n\r\n  So What, Live \r\n",
        b"Song Title\rBlue Train\rSo What, Live\rBlue Train",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved_and_named(tmp_path, content):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/.DS_Store").write_bytes(b"\0")
    for name in ("lists/Song Title.TXT", "a=b.txt"):
        (tmp_path / name).write_bytes(content)
    for entry in (tmp_path / "lists", tmp_path / "lists/Song Title.TXT", f"song_title={tmp_path}/a=b.txt"):
        assert read_values([str(entry)], SLOTS) == {"song_title": ["Blue Train", "So What, Live"]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("artists.txt", b"Miles", "no slot artists. Did you mean artist?"),
        ("artist.csv", b"name,year\nMiles,1959", "not plain text"),
        ("artist.txt", b"\nArtist\n", "artist.txt:2: found only a header"),
        ("artist.txt", b"\n \n", "artist.txt:1: found no text"),
        ("artist.txt", b"Miles\nBj\xf6rk", "artist.txt:2: this is not UTF-8"),
        ("artist.txt", b"Miles\n" + b"x" * 501, "artist.txt:2: a value is past the limit"),
    ],
)
def test_an_unusable_list_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(slotjax.SlotjaxError, match=message):
        read_values([str(tmp_path / name)], SLOTS)


def test_half_of_the_swaps_draw_evenly_from_the_list():
    examples = [slotjax.Example.from_words(["play", "jazz"], ["O", "B-genre"])] * 4000
    swapped = ValueSwap(examples, 0.4, {"genre": [("hard", "bop"), ("ska",)]})(examples, np.random.default_rng(0))
    shares = {text: count / 4000 for text, count in Counter(example.text for example in swapped).items()}
    assert shares == pytest.approx({"play jazz": 0.8, "play hard bop": 0.1, "play ska": 0.1}, abs=0.02)
    assert {tuple(example.tags) for example in swapped} == {("O", "B-genre"), ("O", "B-genre", "I-genre")}


def recipe_with(tmp_path, values):
    (tmp_path / f"{SLOT}.txt").write_text("\n".join(values))
    config = slotjax.load_config("default", TINY | {"data.value_lists": str(tmp_path), "train.epochs": 20})
    return slotjax.build_recipe(config, SMALL)


def test_listed_values_are_split_like_raw_text_and_join_the_vocabulary(tmp_path):
    recipe = recipe_with(tmp_path, ["Quux, Zork!"])
    assert {"quux", "zork"} <= set(recipe.codec.features.words)
    assert ("Quux", "Zork") in values_by_slot(recipe.augment(SMALL.train * 5, np.random.default_rng(0)))[SLOT]
    assert recipe.material_checksum != recipe_with(tmp_path, ["Quux"]).material_checksum


def test_a_list_longer_than_training_can_use_is_sampled(tmp_path):
    recipe = recipe_with(tmp_path, [f"zq{'abcdefghij'[n % 10]}{'x' * (n // 10)}" for n in range(2000)])
    used = sum(word.startswith("zq") for word in recipe.codec.features.words)
    assert used == 2 * len(values_by_slot(SMALL.train)[SLOT])


def test_the_command_takes_lists(cli, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(f"name{'x' * n}" for n in range(400)))
    flags = ["--config=demo", f"--workdir={tmp_path}/run", *SIMPLEST_FLAGS]
    code, _, log = cli(*flags, f"--values={SLOT}={tmp_path}/names.txt")
    assert code == 0
    assert "of the 400 listed values" in log
    word = next(word for word in slotjax.load(tmp_path / "run").codec.features.words if word.startswith("namex"))
    assert value_hash(SLOT, word) in seen_values_of(tmp_path / "run")


def test_an_experiment_does_not_take_a_run_whose_list_has_changed(cli, tmp_path):
    (listed := tmp_path / f"{SLOT}.txt").write_text("Quux")
    flags = ["--config=demo", *SIMPLEST_FLAGS, f"--config.data.value_lists={listed}"]
    assert cli(*flags, f"--workdir={tmp_path}/demo/seed-0")[0] == 0
    tables = ["experiment", *flags, f"--workdir={tmp_path}", "--seeds=0", "--tables-only"]
    assert "1 finished" in cli(*tables)[2]
    listed.write_text("Zork")
    assert "made with other value lists" in cli(*tables)[2]
