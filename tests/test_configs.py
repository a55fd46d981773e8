"""Every shipped config and variant builds; those with a path of their own also train, save and predict."""

from pathlib import Path

import pytest
from helpers import SMALL, TINY
from slotjax_configs import _rows

import slotjax

FILES = sorted(path.stem for path in Path(__file__).parents[1].glob("configs/[a-z]*.py"))
VARIANTS = {"delex": "abcd", "baselines": _rows.BASELINES, "ablations": _rows.ABLATIONS, "bert": _rows.BERT_ROWS}
NAMES = FILES + [f"{file}:{variant}" for file in FILES for variant in VARIANTS.get(file.split("_")[-1], ())]


def recipe_of(name, tiny_bert):
    config = slotjax.load_config(name, TINY)
    config.bert.name = config.bert.name and str(tiny_bert)
    return slotjax.build_recipe(config, SMALL)


def test_each_variant_is_another_recipe(tiny_bert):
    recipes = [recipe_of(name, tiny_bert) for name in NAMES if ":" in name and not name.startswith("large")]
    described = {(repr(r.model), r.objective, repr(r.codec.delexicalizer), r.codec.features.__class__) for r in recipes}
    # The two datasets' plain BERT rows differ only in their data.
    assert len(described) == len(recipes) - 3
    assert all(recipe_of(name, tiny_bert).epochs == 1 for name in FILES if name != "distilled")


@pytest.mark.parametrize("name", ["snips_baselines:iterative_delex", "atis_delex", "snips_bert:softmax"])
def test_trains_saves_and_predicts(name, tiny_bert, tmp_path):
    metrics = slotjax.train(recipe_of(name, tiny_bert), SMALL, tmp_path)
    records = slotjax.load(tmp_path).predict(SMALL.test, explain=True)
    assert slotjax.score(SMALL.test, records)["slots"].keys() == metrics["test"]["slots"].keys()
    assert slotjax.score(SMALL.test, records)["found"] == metrics["test"]["found"]
    if name == "atis_delex":
        assert len(records[0]["delexicalized"]) == len(records[0]["attention"]) == len(records[0]["tokens"])
        assert sum(records[0]["attention"][0]) == pytest.approx(1, abs=1e-2)


def test_the_paper_config_has_the_authors_settings():
    config = slotjax.load_config("configs/snips_adv.py", {"seed": "3", "data.open_slots": "('album', 'track')"})
    recipe = slotjax.build_recipe(slotjax.load_config("snips_adv"), SMALL)
    assert (recipe.objective, recipe.batch_size, recipe.select) == (slotjax.FGV(1.5, 0.5, "open", "word"), 32, "f1_ov")
    assert (recipe.model.embedder.width, recipe.model.encoder.width) == (1024, 128)
    assert (config.seed, config.data.open_slots) == (3, ("album", "track"))


def test_words_that_an_encoder_does_not_know_are_counted(tiny_bert):
    features = slotjax.load_bert(str(tiny_bert)).features
    assert features.unknown_share([["play", "歌"], ["歌", "歌"]]) == 0.75


@pytest.mark.parametrize(
    ("name", "copies", "last"), [("default", 1, True), ("default", 300, False), ("snips_adv", 1, False)]
)
def test_few_validation_sentences_do_not_choose_among_the_epochs_of_a_decay(name, copies, last):
    corpus = slotjax.Corpus(SMALL.train, [*SMALL.valid] * copies, open_slots=SMALL.open_slots)
    assert slotjax.build_recipe(slotjax.load_config(name), corpus).keep_last == last
