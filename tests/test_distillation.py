import dataclasses
import json

import jax
import numpy as np
import pytest
from helpers import SIMPLEST, SIMPLEST_FLAGS, SMALL, assert_close

import slotjax
from slotjax import distillation

WORDS_ONLY = SIMPLEST | {"words.affix_width": 0}


@pytest.fixture(scope="module")
def teacher(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    changes = {"bert.name": str(tiny_bert), "bert.width": 4, "train.epochs": 20, "train.learning_rate": 0.05}
    config = slotjax.load_config("pretrained", WORDS_ONLY | changes)
    slotjax.train(slotjax.build_recipe(config, SMALL), SMALL, folder)
    return folder


def student_recipe(teacher, corpus=SMALL, **changes):
    config = slotjax.load_config("distilled", WORDS_ONLY | {"distill.teacher": str(teacher)} | changes)
    return slotjax.build_recipe(config, corpus)


def test_groups_of_layers_are_their_means(tiny_bert):
    bert, sentences = slotjax.load_bert(str(tiny_bert), precision="bfloat16"), [["xyz", "7"], ["a"]]
    every = bert.frozen().states(sentences).values
    assert_close(bert.frozen(groups=1).states(sentences).values, every.mean(axis=1, keepdims=True), 5e-3)
    assert_close(bert.frozen(groups=4).states(sentences).values, every, 1e-3)


def test_rounded_weights_give_what_the_exact_ones_give(tiny_bert):
    bert = slotjax.load_bert(str(tiny_bert), precision="bfloat16")
    model = slotjax.Tagger(bert.embedder, bert.encoder, slotjax.SoftmaxHead(3))
    codec = slotjax.Codec(slotjax.Tokenizer(), bert.features, slotjax.Labels(["a"]))
    (batch,) = slotjax.shuffled_batches(codec.encode([slotjax.Example.from_words(["xyz", "7"], ["O", "O"])]), 1)
    encode = jax.jit(lambda params: model.apply({"params": params}, batch.inputs, method=_encoded).values)
    assert_close(encode(model.rounded_params(bert.params)), encode(bert.params), 1e-6)


def _encoded(model, inputs):
    return model.encode(model.embed(inputs), inputs)


def test_the_teacher_labels_training_sentences_copies_and_unlabelled_text(teacher, tmp_path):
    held_out = SMALL.test[0].text.upper() + "!"
    (tmp_path / "texts.txt").write_text(f"Please, play zorkish quux!\n\n{held_out}\n?!\n")
    recipe = student_recipe(teacher, **{"data.unlabelled": str(tmp_path / "texts.txt")})
    *labelled, raw = recipe.extra_examples
    assert len(SMALL.train) < len(labelled) <= 2 * len(SMALL.train)
    records = slotjax.load(teacher).predict([example.tokens for example in labelled])
    assert [(example.tags, example.intent) for example in labelled] == [(r["tags"], r["intent"]) for r in records]
    assert any(tag != "O" for example in labelled for tag in example.tags)
    assert raw.tokens == ["Please", "play", "zorkish", "quux"]
    assert "zorkish" in recipe.codec.features.first.words


def test_word_vectors_keep_the_distances_between_the_teachers_words(teacher):
    loaded = slotjax.load(teacher)
    known, vectors = distillation.word_vectors(loaded, 96)
    assert "a" in known.words and not any(word.startswith(("#", "[")) for word in known.words)
    states = loaded.codec.features.second.states([[word] for word in known.words]).values.astype(float).mean(axis=1)
    centred = states - states.mean(axis=0)
    assert_close(vectors[1:] @ vectors[1:].T, centred @ centred.T / np.square(centred).sum(axis=1).mean(), 2e-2)
    ids = known.encode([["A", "á", "no such word"]])["known"].values
    assert ids.tolist() == [known.words.index("a") + 1] * 2 + [0]
    assert not vectors[0].any()


def test_a_student_keeps_its_vectors_and_needs_no_teacher_to_predict(teacher, tmp_path):
    metrics = slotjax.train(student_recipe(teacher), SMALL, tmp_path)
    student = slotjax.load(tmp_path)
    assert not list(tmp_path.glob("model/frozen*"))
    assert slotjax.score(SMALL.test, student.predict(SMALL.test))["found"] == metrics["test"]["found"]
    _, vectors = distillation.word_vectors(slotjax.load(teacher), 96)
    assert_close(student.params["embedder"]["second"]["known"]["table"], 4 * vectors, 1e-6)


def test_a_student_validates_on_its_teachers_split_and_never_replaces_it(cli, tmp_path):
    data = tmp_path / "data.jsonl"
    data.write_text("".join(json.dumps(example.record()) + "\n" for example in SMALL.train))
    (tmp_path / "texts.txt").write_bytes("play Björk".encode("cp1252"))
    flags = [f"--data={data}", *SIMPLEST_FLAGS]
    assert cli(*flags, f"--workdir={tmp_path}/teacher", "--seeds=2")[0] == 0
    flags += [f"--teacher={tmp_path}/teacher/seeds/2", "--config.seed=1"]
    assert "holds the teacher" in cli(*flags, f"--workdir={tmp_path}/teacher", "--overwrite")[2]
    assert "other validation sentences" in cli(*flags, f"--workdir={tmp_path}/student", f"--valid={data}")[2]
    assert (
        cli(*flags, f"--workdir={tmp_path}/student", f"--unlabelled={tmp_path}/texts.txt", "--encoding=cp1252")[0] == 0
    )
    assert len({(tmp_path / run / "gold/valid.jsonl").read_text() for run in ("teacher/seeds/2", "student")}) == 1


def test_mistakes_are_named(teacher, tmp_path):
    with pytest.raises(slotjax.SlotjaxError, match="give --teacher=DIR"):
        student_recipe("")
    with pytest.raises(slotjax.SlotjaxError, match="needs a teacher"):
        slotjax.load_config("default", {"data.unlabelled": "texts.txt"})
    more = [*SMALL.train, slotjax.Example.from_words(["red"], ["B-colour"])]
    with pytest.raises(slotjax.SlotjaxError, match="differ in the slots colour"):
        student_recipe(teacher, dataclasses.replace(SMALL, train=more))
    with pytest.raises(slotjax.SlotjaxError, match="other training and test sentences"):
        student_recipe(teacher, dataclasses.replace(SMALL, train=SMALL.train[1:], test=SMALL.train[:1]))
    (tmp_path / "texts.txt").write_text("fine\n" + "a " * 20_001)
    with pytest.raises(slotjax.SlotjaxError, match=r"texts\.txt:2: A text of 20,001 words"):
        student_recipe(teacher, **{"data.unlabelled": str(tmp_path / "texts.txt")})
