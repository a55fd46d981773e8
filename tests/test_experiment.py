"""The command. Most tests run `slotjax train` in this process, with a stand-in for its training loop."""

import csv
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SIMPLEST_FLAGS, SMALL

import slotjax
from slotjax import workdir
from slotjax.experiments import running
from slotjax.experiments.definition import grid
from slotjax.experiments.finished import find_finished
from slotjax.experiments.loading import shipped_experiments
from slotjax.experiments.planning import Planner
from slotjax.experiments.results import span_counts
from slotjax.files import json_line, write_json, write_lines
from slotjax.frozen import FrozenFeatures
from slotjax.main import main

GRID = ("experiment", "--config=demo", "--vary", "objective.epsilon=0.1,0.9", "--seeds=0-2", "--workdir=runs")
ROWS = ("demo+objective.epsilon=0.1", "demo+objective.epsilon=0.9")


def pretend_to_train(recipe, corpus, folder, *, seeds, config, overwrite, checkpoint_seconds):
    """Leaves a run's files. The model misses a share of the sentences that is its epsilon."""
    data, runs = workdir.checksums(corpus), {}
    config = config | {"material_checksum": recipe.material_checksum}
    with workdir.claim(folder, config, data, overwrite):
        for seed, place in ({seed: folder / "seeds" / str(seed) for seed in seeds} or {recipe.seed: folder}).items():
            workdir.describe(place, config | {"seed": seed}, data)
            rng, metrics = random.Random(seed), {"devices": 1, "best_epoch": 1, "history": [{"seconds": 2.0}]}
            for split in corpus.splits().keys() - {"train"}:
                examples = corpus.splits()[split]
                gold = [example.record() for example in examples]
                missed = [record | {"tags": ["O"] * len(record["tags"]), "slots": []} for record in gold]
                found = [pair[rng.random() < config["objective"]["epsilon"]] for pair in zip(gold, missed, strict=True)]
                write_lines(place / "gold" / f"{split}.jsonl", map(json_line, gold))
                write_lines(place / "predictions" / f"{split}.jsonl", map(json_line, found))
                metrics[split] = slotjax.score(examples, found, recipe.codec.labels.open_slots)
            write_json(place / "metrics.json", runs.setdefault(seed, metrics))
        write_json(folder / "metrics.json", metrics)
    return metrics | {"seeds": runs}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("data")
    for split, examples in SMALL.splits().items():
        Path(f"data/{split}.jsonl").write_text("".join(json_line(example.record()) for example in examples))
    return "--data=data"


@pytest.fixture
def started(data, monkeypatch):
    """The labels of the runs that were started."""
    labels = []

    def run_here(commands, jobs):
        failures = {}
        for label, command in commands.items():
            labels.append(label)
            with pytest.raises(SystemExit) as stop:
                main(command[3:])
            failures |= {label: "It broke."} if stop.value.code else {}
        return failures

    monkeypatch.setattr(running, "run_commands", run_here)
    monkeypatch.setattr("slotjax.commands.train.train", pretend_to_train)
    return labels


def scores(measure="test.f1", path="runs/tables/experiment.json"):
    return [line for line in json.loads(Path(path).read_text())["tables"][0]["scores"] if line["measure"] == measure]


def edit(path, change):
    content = json.loads(Path(path).read_text())
    change(content)
    Path(path).write_text(json.dumps(content))


def test_trains_for_real_in_another_process(cli, data):
    code, out, log = cli("experiment", "--config=configs/demo.py", data, *SIMPLEST_FLAGS, "--seeds=4", "--workdir=runs")
    assert code == 0, log
    assert "[demo/seed-4] Epoch 1" in log
    assert f"{json.loads(Path('runs/demo/seed-4/metrics.json').read_text())['test']['f1']:.2f}" in out


def test_runs_share_a_frozen_berts_vectors_and_leave_none(cli, data, started, tiny_bert, monkeypatch):
    encoded, states = [], FrozenFeatures.states

    def counted(features, sentences):
        encoded.append(sentences)
        return states(features, sentences)

    def encode_and_pretend(recipe, corpus, *arguments, **options):
        recipe.codec.encode(corpus.train[:2])
        return pretend_to_train(recipe, corpus, *arguments, **options)

    monkeypatch.setattr(FrozenFeatures, "states", counted)
    monkeypatch.setattr("slotjax.commands.train.train", encode_and_pretend)
    code, _, log = cli(*GRID, data, f"--config.bert.name={tiny_bert}", "--config.train.value_swap=0")
    assert code == 0, log
    assert (len(started), len(encoded)) == (6, 1)
    assert sorted(os.listdir("runs")) == [*ROWS, "tables"]


def test_a_grid_is_trained_once_and_compared(cli, data, started):
    assert cli(*GRID, data)[0] == 0
    assert started == [f"{row}/seed-{seed}" for row in ROWS for seed in range(3)]
    good, bad = scores()
    f1 = [json.loads(Path(f"runs/{ROWS[1]}/seed-{seed}/metrics.json").read_text())["test"]["f1"] for seed in range(3)]
    assert (bad["count"], bad["mean"], bad["best"]) == pytest.approx((3, sum(f1) / 3, max(f1)), abs=1e-3)
    assert bad["difference"] == pytest.approx(bad["mean"] - good["mean"], abs=1e-3)
    assert max(bad["p_t_test"], bad["p_bootstrap"]) < 0.05

    # The same data under another name, and a run from before a setting existed.
    shutil.copytree("data", "copy")
    edit(f"runs/{ROWS[0]}/seed-0/config.json", lambda config: config["train"].pop("patience"))
    os.remove(f"runs/{ROWS[0]}/seed-1/metrics.json")
    code, _, log = cli(*GRID, "--data=copy", "--tables-only")
    assert (code, len(started), scores()[0]["count"]) == (0, 6, 2)
    assert f"{ROWS[0]} has no finished run for seed 1" in log
    assert cli(*GRID, "--data=copy")[0] == 0
    assert started[6:] == [f"{ROWS[0]}/seed-1"]


def test_the_bootstrap_counts_spans_as_the_scores_do(cli, data, started):
    cli(*GRID, data, "--seeds=0")
    planner = Planner({"data.name": "data"}, None, None, slotjax.ReadOptions())
    plan = planner.plans(grid(["demo"], {"objective.epsilon": [0.1]}))
    run = find_finished(Path("runs", ROWS[0]), plan[ROWS[0]], 0)
    ratios = {key: 100 * counts[:, 0].sum() / counts[:, 1].sum() for key, counts in span_counts(run).items()}
    assert len(ratios) == 6
    assert ratios == pytest.approx({key: run["scores"][key] for key in ratios}, abs=1e-3)


def test_runs_in_results_files_are_not_trained_again(cli, data, started):
    cli(*GRID, data, "--workdir=whole")
    for seed in (0, 2):
        cli(*GRID, data, f"--seeds={seed}", "--workdir=whole", f"--output=part{seed}")
    parts = [f"--reuse=part{seed}/experiment.results.jsonl" for seed in (0, 2)]
    assert cli(*GRID, data, *parts)[0] == 0
    assert scores() == scores(path="whole/tables/experiment.json")
    assert started[6:] == [f"{row}/seed-1" for row in ROWS]

    cli(*GRID, data, *parts, "--config.model.width=9", "--workdir=wider")
    assert len(started) == 8 + 6
    assert "no results file" in cli(*GRID, data, "--reuse=data/test.jsonl")[2]


def test_the_results_file_gives_the_same_tables_without_the_runs(cli, data, started):
    cli(*GRID, data, "--output=first")
    shutil.rmtree("runs")
    shutil.rmtree("data")
    code, out, _ = cli("experiment", "--results=first/experiment.results.jsonl", "--output=second")
    first, second = ({path.name: path.read_text() for path in Path(name).iterdir()} for name in ("first", "second"))
    assert (code, len(first), out) == (0, 5, first["experiment.md"])
    assert first == second
    assert len(list(csv.DictReader(first["experiment.csv"].splitlines()))) == 2 * 4

    head, run, *others = map(json.loads, first["experiment.results.jsonl"].splitlines())
    assert (run["seed"], run["epochs"], run["seconds"]) == (0, 1, 2.0)
    run["data"]["test"] = "other"
    Path("mixed.jsonl").write_text("".join(map(json_line, [head, run, *others])))
    assert "different test data" in cli("experiment", "--results=mixed.jsonl")[2]
    assert "no results file" in cli("experiment", "--results=first/experiment.json")[2]


@pytest.mark.parametrize(
    ("before", "difference"),
    [
        ("--config.model.width=7", "model.width=7, not 48"),
        ("--config.train.batch_size=5", "train.batch_size=5, not 16"),
        ("--config.data.open_slots=city", "data.open_slots=['city'], not"),
        ("--test=data/valid.jsonl", "other test data"),
    ],
)
def test_a_run_of_other_settings_or_data_is_not_taken(cli, data, started, before, difference):
    command = ("experiment", "--config=demo", data, "--workdir=runs")
    assert cli(*command, before, "--seeds=0")[0] == 0
    code, _, log = cli(*command, "--seeds=0-1")
    assert (code, scores()[0]["count"], started) == (1, 1, ["demo/seed-0", "demo/seed-1"])
    assert f"demo/seed-0 was made with {difference}" in log
    assert cli(*command, "--seeds=0-1", "--overwrite")[0] == 0
    assert (scores()[0]["count"], started[2:]) == (2, ["demo/seed-0"])


def test_goes_on_past_a_failed_run_and_names_a_damaged_one(cli, data, started):
    os.makedirs(f"runs/{ROWS[0]}/seed-0/model")
    code, _, log = cli(*GRID, data)
    assert (code, [line["count"] for line in scores()]) == (1, [2, 3])
    assert f"{ROWS[0]}/seed-0 failed: It broke." in log
    os.remove(f"runs/{ROWS[1]}/seed-2/gold/test.jsonl")
    code, _, log = cli(*GRID, data, "--tables-only")
    assert (code, "seed-2/gold/test.jsonl is missing" in log) == (1, True)


def test_an_accelerator_trains_the_missing_seeds_together(cli, data, started, monkeypatch):
    # Each seed draws its validation split, but those that train together share one.
    command = ("experiment", "--data=data/train.jsonl", "--test=data/test.jsonl", "--workdir=runs")
    cli(*command, "--seeds=1")
    monkeypatch.setattr(running, "find_backend", lambda: "tpu")
    assert "--jobs is for a CPU or a GPU" in cli(*command, "--seeds=0-3", "--jobs=2")[2]
    assert cli(*command, "--seeds=0-3")[0] == 0
    monkeypatch.setattr(running, "find_backend", lambda: "gpu")
    assert cli(*command, "--seeds=0-6", "--together=2", "--jobs=2")[0] == 0
    assert started == ["default/seed-1", "default/seeds-0-3-748b3b5f", "default/seeds-4-5", "default/seed-6"]
    assert scores()[0]["count"] == 7


def test_drawn_validation_splits_get_no_bootstrap(cli, data, started):
    assert cli(*GRID, "--data=data/train.jsonl")[0] == 0
    assert scores() == []
    assert [scores("valid.f1")[1][name] is None for name in ("p_t_test", "p_bootstrap")] == [False, True]


def test_own_file_with_claims_shares_runs(cli, data, started):
    cli(*GRID, data)
    Path("mine.py").write_text("""
from slotjax.experiments.definition import Claim, Experiment, Row, Table

def get_experiment():
    rows = [Row(name, "demo", overrides={"objective.epsilon": e}) for name, e in (("good", 0.1), ("bad", 0.9))]
    claims = [Claim("up", "good", "bad"), Claim("down", "bad", "good"), Claim("harmless", "bad", "good", no_worse=True)]
    return Experiment("mine", "Mine", [Table("All", rows, claims=claims)], datasets={"data": {"test sentences": 11}})
""")
    code, out, _ = cli("experiment", "mine.py", data, "--workdir=runs")
    assert (code, len(started)) == (0, 6)
    assert all(line in out for line in ("Held: up.", "Did not hold: down.", "Did not hold: harmless."))
    statistic = json.loads(Path("runs/tables/mine.json").read_text())["datasets"][-1]
    assert statistic == {"dataset": "data", "statistic": "test sentences", "value": 12, "published": 11}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Give --config, --data, or an experiment"),
        ("table9", "Choose from: delex_table1, "),
        ("delex_large --config=demo", "Give one of"),
        ("data/train.jsonl", "data/train.jsonl: define get_experiment"),
        ("--config=demo --config=nothing", "Row nothing: nothing is no file"),
        ("--config=demo --config=demo", "Two rows are called demo"),
        ("--config=demo --config=configs/demo.py", "would share the folder demo"),
        ("--config=default", "--data=PATH"),
        ("--config=demo --vary=model.width=8,-1", "Row demo model.width=-1: model.width is -1"),
        ("--config=demo --vary=model.width", "write a setting and its values"),
        ("--config=demo --vary=model.width=8 --vary=model.width=9", "twice"),
        ("--config=demo --config.seed=1", "Use --seeds"),
        ("--config=demo --baseline=2", "no row 2"),
        ("--config=demo --jobs=0", "at least 1"),
        ("--config=demo --tables-only", "is no folder"),
        ("--config=demo --vary=data.name=synthetic,data", "different test data"),
        ("--config=snips_adv --data=data --config.data.open_slots=", "needs open-vocabulary slots"),
        ("--results=x --seeds=1", "fixes its seeds"),
    ],
)
def test_mistakes_are_refused_before_any_training(cli, started, words, message):
    code, out, log = cli("experiment", *words.split())
    assert (code, out, started) == (1, "", [])
    assert message in log


def test_the_shipped_experiments_name_real_configs():
    folders = {}
    for experiment in shipped_experiments().values():
        for table in experiment.tables:
            assert len({slotjax.load_config(row.config).data.name for row in table.rows}) == 1
            assert len(table.row(table.baseline).seeds) == 5 or (experiment.name, table.title) == ("recipes", "LARGE")
            for row in table.rows:
                first = folders.setdefault((row.folder, "seeds"), row.seeds)
                assert row.seeds == first
                assert all(folders.setdefault((row.folder, m), figure) == figure for m, figure in row.published.items())
    assert ("snips_baselines-crf", "seeds") in folders


def test_checking_leaves_the_devices_to_the_runs_and_help_is_light():
    script = """
import contextlib, sys
from slotjax.main import main
with contextlib.suppress(SystemExit):
    main(["experiment", "--help"])
assert not {"jax", "numpy", "ml_collections"} & sys.modules.keys()
from slotjax import ReadOptions
from slotjax.experiments import definition, running
running.Planner({}, None, None, ReadOptions()).plans(definition.grid(["demo"]))
assert not sys.modules["jax._src.xla_bridge"].backends_are_initialized()
"""
    shown = subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE, text=True).stdout
    assert all(name in shown for name in shipped_experiments())


def test_runs_that_new_tables_lack_are_kept(cli, data, started):
    cli(*GRID, data)
    recorded = Path("runs/tables/experiment.results.jsonl").read_bytes()
    cli(*GRID, data)
    assert not list(Path("runs/tables").glob("*.results.*.jsonl"))
    assert cli(*GRID, data, "--tables-only", "--config.train.epochs=3")[0] == 1
    assert [path.read_bytes() for path in Path("runs/tables").glob("*.results.*.jsonl")] == [recorded]


def test_a_setting_that_no_row_would_use_is_refused(cli, data, started):
    code, _, log = cli(*GRID, data, "--config.objective.epsilon=5")
    assert (code, started) == (1, [])
    assert "Every row sets objective.epsilon itself" in log


def test_published_figures_never_stand_beside_other_data(cli, data):
    code, out, _ = cli("experiment", "adversarial_table5", data, "--workdir=.", "--tables-only")
    assert code == 0
    assert "All slots" in out
    assert "Published" not in out


def test_an_extension_is_a_row_and_is_compared_by_its_contents(cli, data, started):
    Path("mine.py").write_text("def change_recipe(recipe, argument):\n    return recipe\n")
    command = ("experiment", "--config=demo", data, "--vary", "extension=,mine.py:1", "--seeds=0", "--workdir=runs")
    assert cli(*command)[0] == cli(*command)[0] == 0
    assert started == ["demo+extension=/seed-0", "demo+extension=mine.py_1/seed-0"]
    Path("mine.py").write_text("def change_recipe(recipe, argument):\n    return recipe  # Edited.\n")
    code, _, log = cli(*command)
    assert code == 1
    assert "mine.py_1/seed-0 was made with" in log


def test_samples_are_rows_that_share_their_validation_sentences(cli, data, started):
    assert (
        cli("experiment", "--config=demo", data, "--vary", "data.sample=10,0", "--seeds=0-1", "--workdir=runs")[0] == 0
    )
    facts = [json.loads(Path("runs", label, "run.json").read_text())["data"] for label in started]
    assert [each["train"]["sentences"] for each in facts] == [10, 10, len(SMALL.train), len(SMALL.train)]
    assert facts[0] == facts[1]
    assert facts[0]["valid"] == facts[2]["valid"]
