import json
import shutil
import subprocess
import sys

import filelock
import pytest
from helpers import SYNTHETIC, json_lines, values

import slotjax

SLOTJAX = [sys.executable, "-m", "slotjax.main"]
DEMO = ["--config=demo", "--config.train.epochs=4"]


def test_a_run_leaves_what_the_contract_names(trained):
    metrics = json.loads((trained / "metrics.json").read_text())
    assert metrics["test"]["f1"] > 85
    assert {"f1", "f1_ov", "f1_normal", "intent_accuracy", "sentence_accuracy"} <= metrics["valid"].keys()
    assert (metrics["devices"], len(metrics["train_loss"])) == (1, 4)
    assert metrics["valid"]["f1"] == max(epoch["valid"]["f1"] for epoch in metrics["history"])
    records = json_lines((trained / "predictions/test.jsonl").read_text())
    assert [record["tokens"] for record in records] == [example.tokens for example in SYNTHETIC.test]
    assert json.loads((trained / "config.json").read_text())["train"]["epochs"] == 4
    assert json.loads((trained / "run.json").read_text())["data"]["test"]["sentences"] == 150
    assert all(b"valid/f1" in path.read_bytes() for path in (trained / "tensorboard").iterdir())
    assert len(list((trained / "tensorboard").iterdir())) == 4


def test_evaluate_repeats_the_runs_scores(trained, cli):
    scores = json.loads(cli("evaluate", f"--model={trained}", "--data=synthetic", "--json")[1])
    assert scores == json.loads((trained / "metrics.json").read_text())["test"]
    assert (scores["f1_seen"] or 0, scores["f1_unseen"] > 85) == (0, True)


def test_typed_text_is_tagged_like_the_lower_cased_training_text(trained, cli):
    text = "Put Blue Train on the “Late Night” playlist!"
    (record,) = json_lines(cli("predict", f"--model={trained}", text)[1])
    (plain,) = slotjax.load(trained).predict(["put blue train on the late night playlist"])
    assert ("playlist", "Late Night") in values(record)
    assert [slot["confidence"] for slot in record["slots"]] == [slot["confidence"] for slot in plain["slots"]]
    assert all(text[slot["start"] : slot["end"]] == slot["value"] for slot in record["slots"])


def test_predict_gives_a_line_for_each_line(trained, cli, tmp_path):
    lines = ["play blue train", "", "  ", "?!", "a\u2028b", "will it rain in kaloton at 7 pm " * 625, "no line end"]
    (tmp_path / "in.txt").write_bytes("\r\n".join(lines).encode())
    records = json_lines(cli("predict", f"--model={trained}", f"--input={tmp_path / 'in.txt'}")[1])
    assert [record["text"] for record in records] == lines
    assert len(records[5]["tags"]) == 5000
    assert records[5]["slots"][-1]["end"] > len(lines[5]) - 10


@pytest.mark.parametrize(
    ("line", "message"),
    [(b"a " * 20_001, ":2: A text of 20,001 words"), (b"caf\xe9", ":2: this is not UTF-8")],
    ids=["long", "bytes"],
)
def test_predict_names_the_line_that_it_cannot_tag(trained, cli, tmp_path, line, message):
    (tmp_path / "in.txt").write_bytes(b"fine\n" + line + b"\n")
    code, _, log = cli("predict", f"--model={trained}", f"--input={tmp_path / 'in.txt'}")
    assert code == 1
    assert message in log


def test_predict_answers_before_its_input_ends_and_imports_no_training_library(trained):
    command = [sys.executable, "-X", "importtime", *SLOTJAX[1:], "predict", f"--model={trained}"]
    with (
        open(trained / "imports", "w+") as log,
        subprocess.Popen(command, stdin=-1, stdout=-1, stderr=log, text=True) as process,
    ):
        print("play blue train", file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["intent"] == "play_music"
    imported = {line.split()[-1] for line in (trained / "imports").read_text().splitlines()}
    assert "jax" in imported
    assert not imported & {"seqeval", "tensorflow_datasets", "ml_collections"}


def test_commands_without_a_model_do_not_import_jax():
    modules = "slotjax.main, slotjax.commands.convert, slotjax.commands.inspect, slotjax.commands.score"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'jax' not in sys.modules"], check=True)


def test_no_compilation_after_warm_up(trained):
    predictor = slotjax.load(trained)
    predictor.warm_up(words=12)
    compiled = predictor._decode._cache_size()
    predictor.predict(["a"])
    predictor.predict(["a " * length for length in range(13)] * 40)
    assert predictor._decode._cache_size() == compiled


def test_own_file_with_spans_and_a_slot_that_only_test_has(cli, tmp_path):
    lines = [{"text": f"Pay ${n}, please.", "label": [[5, 5 + len(str(n)), "amount"]]} for n in range(60)]
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "test.txt").write_text("Pay $[75](amount), [please](manners).\n")
    code, output, log = cli(
        "train",
        f"--data={tmp_path / 'data.jsonl'}",
        f"--test={tmp_path / 'test.txt'}",
        f"--workdir={tmp_path / 'run'}",
        "--config.train.epochs",
        "8",
    )
    assert code == 0
    assert "drew 6 of the 60 training sentences with seed 0" in log
    assert "manners" in output
    test = json.loads((tmp_path / "run/metrics.json").read_text())["test"]
    assert (test["precision"], test["recall"]) == (100, 50)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["trian"], "Did you mean train?"),
        (["--config=demo", "--workdri=x"], "Did you mean --workdir?"),
        (["--config.train.epoch=2", "--config=demo"], "Did you mean train.epochs?"),
        (["--config=demo", "--config.train.epochs=0"], "train.epochs is 0, but must be a whole number of at least 1"),
        (["--config=demo", "--config.objective.epsilon=nan"], "objective.epsilon is nan"),
        (["--config=demo", "--config.model.head=lstm"], "one of crf, softmax, decoder"),
        (["--config=demo", "--config.decoder.beam=4"], "needs model.head=decoder"),
        (["--config=demo", "--config.data.open_slots=playlst"], "Did you mean playlist?"),
        (["--config=demo", "--config.bert.name=/no/model", "--config.bert.frozen=false"], "bert-base-uncased"),
        (["--config=configs/snip_adv.py"], "Did you mean snips_adv?"),
        (["--config=atis_delex:e"], "Choose from: a, b, c, d"),
        (["--data=nowhere.csv"], "nowhere.csv: no such file"),
        (["--data=plain.jsonl"], "plain.jsonl:1: no training sentence has a slot"),
        (["--config=broken.py"], "broken.py:4: "),
        (["train"], "--data=PATH"),
        (["predict", "--model=.", "hi"], "no saved model here"),
        (["predict", "--model=.", "--input=nowhere.txt"], "nowhere.txt: No such file"),
        (["predict", "hi"], "--model"),
        ([*DEMO, "--config.train.learning_rate=1e38"], "The loss is not finite in epoch 1"),
    ],
)
def test_a_mistake_gets_one_clear_message(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.jsonl").write_text('{"text": "a", "label": []}\n{"text": "b", "label": []}\n')
    (tmp_path / "broken.py").write_text(
        "import slotjax\ndef get_config():\n    c = slotjax.base_config()\n    c.sed = 1\n"
    )
    code, output, log = cli(*words)
    assert (code, output) == (1, "")
    assert message in log.splitlines()[-1]


def test_a_workdir_is_never_overwritten_silently(trained, cli, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    (run / "notes.txt").write_text("mine")
    assert "holds a finished run" in cli(*DEMO, f"--workdir={run}")[2]
    with filelock.FileLock(run / ".lock"):
        assert "Another run is using" in cli(*DEMO, f"--workdir={run}", "--overwrite")[2]
    (tmp_path / "run.json").write_text("{}")
    (tmp_path / "model").mkdir()
    assert "no slotjax run made" in cli(*DEMO, f"--workdir={tmp_path}", "--overwrite")[2]

    assert cli(*DEMO, f"--workdir={run}", "--overwrite")[0] == 0
    assert (run / "notes.txt").read_text() == "mine"
    first, second = (json.loads((folder / "model/manifest.json").read_text()) for folder in (trained, run))
    assert first["checksum"] == second["checksum"], "one seed gives the same bits"


def test_damaged_and_newer_models_are_refused(trained, cli, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    largest = max(
        (path for path in run.glob("model/arrays-*/**/*") if path.is_file()), key=lambda path: path.stat().st_size
    )
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)
    assert "is damaged" in cli("predict", f"--model={run}", "hi")[2]
    (run / "model/manifest.json").write_text('{"format_version": 99}')
    assert "format version 99" in cli("predict", f"--model={run}", "hi")[2]


@pytest.mark.parametrize("flag", ["--data", "--valid", "--test", "--unlabelled"])
def test_a_repeated_flag_drops_no_file(cli, flag):
    code, _, log = cli("train", f"{flag}=a", f"{flag}=b")
    assert code == 1
    assert f"Give {flag} once" in log


def test_a_setting_without_its_group_is_completed(cli):
    assert "Did you mean train.epochs?" in cli("train", "--config.epochs=5")[2]


def test_inspect_finds_doubtful_intents(cli, tmp_path):
    (tmp_path / "a.csv").write_text("text,intent\n[a](x),Play\n[b](x),play\n[c](x),\n")
    cases = [each["cases"] for each in json.loads(cli("inspect", tmp_path / "a.csv", "--json")[1])["problems"]]
    assert cases[1:] == [["Play", "play"], [f"{tmp_path}/a.csv:4"]]
