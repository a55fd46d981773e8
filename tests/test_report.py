"""Reports on runs whose files are written here, so that every outcome is known."""

import html
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from slotjax import metrics
from slotjax.errors import SlotjaxError
from slotjax.records import Example
from slotjax.report.loading import analyse_runs
from slotjax.report.outcomes import judge
from slotjax.report.writing import write_report

ODD_SLOT = "</script><img/src='x'>$\\frac{$歌😀\""
ODD_NAME = "_<u>$x^$ & 'тест'"
ODD_TEXT = "😀😀 </script><!-- \\alpha{{1}} 東京 שלום"
# The text, the gold tags, and the tags of a worse and of a better run.
ROWS = [
    ("play blue train", "O B-song I-song", "O B-song O", "O B-song I-song"),
    ("fly to Paris", "O O B-city", "O O B-song", "O O B-city"),
    ("rain in rome", "O O B-city", "O O B-city", "O O O"),
    ("hello there", "O O", "O B-city", "O O"),
    ("play help", "O B-song", "O O", "O O"),
    (ODD_TEXT, *[f"O B-{ODD_SLOT} O B-city O"] * 3),
    *[("to rome", *["O B-city"] * 3)] * 54,
]
SEEN = {metrics.value_hash("city", "rome")}


def example(text, tags):
    return Example.from_words(text.split(), tags.split())


def write_run(folder, column=2, rows=ROWS, splits=("valid", "test")):
    examples = [example(row[0], row[1]) for row in rows]
    gold, predicted = [each.record() for each in examples], [example(row[0], row[column]).record() for row in rows]
    for slot in (slot for record in gold for slot in record["slots"]):
        slot["seen"] = metrics.value_hash(slot["slot"], slot["value"]) in SEEN
    for slot in (slot for record in predicted for slot in record["slots"]):
        slot["confidence"] = 1.0 if slot["value"] == "rome" else 0.65
    scores = metrics.score(examples, predicted, {"song", ODD_SLOT}, SEEN)
    history = [{"train": {"loss": 1 / epoch}, "valid": {"f1": 9.0 * epoch, "f1_ov": 5.0}} for epoch in (1, 2)]
    data = {split: {"sentences": len(rows), "sha256": repr([row[:2] for row in rows])} for split in splits}
    files = {
        "run.json": [{"format_version": 1, "data": data}],
        "config.json": [{"model": {"width": column, "head": "crf"}}],
        "metrics.json": [dict.fromkeys(splits, scores) | {"history": history, "best_epoch": 2}],
    }
    for split in splits:
        files |= {f"gold/{split}.jsonl": gold, f"predictions/{split}.jsonl": predicted}
    for name, values in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(json.dumps(value) + "\n" for value in values))
    return folder


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A worse run, a better one, and one on other data."""
    root = tmp_path_factory.mktemp("runs")
    return write_run(root / "worse"), write_run(root / ODD_NAME, 3), write_run(root / "other", rows=ROWS[:2])


@pytest.fixture(scope="module")
def page(runs, tmp_path_factory):
    """Built by the command in a process of its own, under a matplotlibrc that asks for LaTeX."""
    folder = tmp_path_factory.mktemp("page")
    (folder / "matplotlibrc").write_text("text.usetex: True\n")
    script = "import sys, slotjax.main\ntry: slotjax.main.main()\nfinally: assert 'jax' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script, "report", *runs], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"{folder / 'report.html'}\n"), done.stderr
    assert "Warning" not in done.stderr
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("gold", "predicted", "outcomes"),
    [
        ("B-a I-a O", "B-a I-a O", [("right", None)]),
        ("B-a I-a O", "B-a I-a I-a", [("boundary", None)]),
        ("B-a I-a O", "B-a B-a O", [("boundary", None)]),
        ("B-a I-a I-a", "B-b I-b B-a", [("boundary", None)]),
        ("B-a B-a O", "B-a I-a O", [("boundary", None)] * 2),
        ("B-a I-a O", "B-b I-b O", [("type", "b")]),
        ("B-a I-a I-a", "B-b B-c I-c", [("type", "c")]),
        ("B-a O O", "O B-a O", [("missed", None), ("spurious", None)]),
    ],
)
def test_each_mistake_is_counted_once(gold, predicted, outcomes):
    sentence = judge(example("x y z", gold).record(), example("x y z", predicted).record())
    assert [(mark.outcome, mark.confused_with) for mark in sentence.counted()] == outcomes


def test_counts_agree_with_the_scores(runs):
    (run,), _ = analyse_runs(runs[:1], None)
    assert run.outcomes == {"right": run.scores["right"], "boundary": 1, "type": 1, "missed": 1, "spurious": 1}
    assert run.confusions() == [(("city", "song"), 1)]
    assert [(slot.name, slot.error_rate) for slot in run.slots_by_error_rate()][::2] == [("song", 100), (ODD_SLOT, 0)]
    assert run.seen_outcomes() == {
        (True, False): {"boundary": 1, "missed": 1, "right": 1},
        (False, True): {"right": 55},
        (False, False): {"type": 1, "right": 1},
    }
    gaps = sum(each.spans * abs(each.confidence - each.precision) for each in run.calibration())
    assert gaps / run.scores["found"] == pytest.approx(run.scores["calibration_error"])


def test_only_runs_on_the_same_data_are_compared(runs):
    (other, worse, better), _ = analyse_runs([runs[2], *runs[:2]], None)
    assert other.baseline is worse.baseline is None and better.baseline is worse
    assert better.change_totals == {"fixed": 2, "broken": 1, "dropped": 1}
    assert better.sentences_fixed_and_broken() == (3, 1)
    assert analyse_runs([runs[1], runs[0]], None)[0][1].change_totals == {"fixed": 1, "broken": 2, "added": 1}


def test_a_folder_of_seeds_stands_for_its_runs(tmp_path):
    for folder in ("a/run", "a/run/seeds/2", "a/run/seeds/10", "b/run"):
        write_run(tmp_path / folder)
    (tmp_path / "a/run/metrics.json").write_text('{"seeds": {"2": {}, "10": {}}}')
    analyses, _ = analyse_runs([tmp_path / "a/run", tmp_path / "b/run", tmp_path / "a/run/seeds/2"], None)
    assert [run.name for run in analyses] == ["a/run/seeds/2", "a/run/seeds/10", "b/run"]


def test_the_split_falls_back_on_valid(runs, tmp_path):
    both = [runs[0], write_run(tmp_path, splits=["valid"])]
    assert (analyse_runs(both[:1], None)[1], analyse_runs(both, None)[1]) == ("test", "valid")
    with pytest.raises(SlotjaxError, match="had no test split"):
        write_report(both, tmp_path / "report.html", "test")


def test_a_run_without_any_span_has_a_page(tmp_path):
    run = write_run(tmp_path / "run", rows=[("hello", "O", "O")])
    assert "No predicted span has a confidence" in write_report(run, run / "report.html").read_text(encoding="utf-8")


def test_the_page_gives_the_scores_and_needs_no_other_file(runs, page):
    f1s = [json.loads((run / "metrics.json").read_text())["test"]["f1"] for run in runs]
    assert re.findall(r'<td class="f1">(.*?)<', page)[:3] == [f"{f1:.2f}" for f1 in f1s]
    assert "scored on different data" in page
    assert "<td>model.width</td>" in page and "model.head" not in page
    assert not re.findall(r'(?:href|src)="[^#]|url\([^#]', page)
    assert page.count("</script>") == 2 and "<img" not in page and "<u>" not in page


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", None, "has no run.json"),
        ("metrics.json", None, "unfinished: it has no metrics.json"),
        ("gold/test.jsonl", None, "gold/test.jsonl is missing"),
        ("metrics.json", ('"history"', '"other"'), "lack 'history'"),
        ("predictions/test.jsonl", ("blue train", "red train"), "hold different test sentences"),
        ("predictions/test.jsonl", ('"slot": "song"', '"slot": "city"'), "do not give the scores"),
    ],
)
def test_a_damaged_run_is_refused(cli, tmp_path, name, content, message):
    path = write_run(tmp_path / "run") / name
    path.write_text(path.read_text().replace(*content)) if content else path.unlink()
    code, _, log = cli("report", tmp_path / "run", f"--output={tmp_path / 'report.html'}")
    assert code == 1 and message in log and not (tmp_path / "report.html").exists()


@pytest.mark.parametrize("output", ["run/metrics.json", "run/gold/test.jsonl", "run/model/new.html", "link", "run"])
def test_no_file_of_any_run_is_overwritten(runs, tmp_path, output):
    (tmp_path / "link").symlink_to(write_run(tmp_path / "run") / "config.json")
    with pytest.raises(SlotjaxError, match=r"among the files of the run|is not a file"):
        write_report(runs, tmp_path / output)


# Uses the page as a reader does, and leaves what it saw as the whole document.
READER = """<script>
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const read = (selector, root) => all(selector, root).map((each) => each.textContent);
const listed = () => read("#list .number").map(Number);
const set = (control, value) => {
  control.value = value;
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
};
const filter = (values) => {
  for (const control of all("#filters [name]")) set(control, { show: "all", ...values }[control.name] ?? "");
  return listed();
};
const click = (selector) => (document.querySelector(selector).click(), listed());
const saw = { opening: listed(), plotted: read("svg text"), injected: all("img, u").length };
saw.fixed = click("#changes .fixed a");
saw.broken = filter({ show: "broken" });
saw.sides = read("#list .side");
set(document.querySelector("#run"), 0);
saw.visible = all("[data-run]").filter((part) => part.offsetHeight).map((part) => part.dataset.run);
saw.errors = ["wrong", "boundary", "type", "missed", "spurious"].map((show) => filter({ show }));
saw.song = filter({ show: "wrong", slot: "song" });
saw.unseen = filter({ seen: "false", slot: "city" });
saw.search = filter({ text: "PARIS" });
saw.confusion = click('#errors [data-run="0"] .short a');
saw.pages = [filter({}).length, click("#more").length, document.querySelector("#more").hidden];
saw.odd = click('#slots [data-run="0"] a[data-filters*=script]');
saw.values = read("#list mark > span");
all("#list small").forEach((label) => label.remove());
saw.lines = read("#list .text");
document.body.textContent = JSON.stringify(saw);
</script>"""


def test_in_a_browser(page, tmp_path):
    names = (os.environ.get("SLOTJAX_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome")
    if not (browser := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium or Chrome is on PATH, and SLOTJAX_TEST_BROWSER names none")
    (path := tmp_path / "report.html").write_text(page.replace("</body>", f"{READER}</body>"), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium refuses to start as root with its sandbox.
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr", "--dump-dom"]
    done = subprocess.run([*command, path.as_uri()], capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert not [line for line in done.stderr.splitlines() if "CONSOLE" in line]
    saw = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    assert {ODD_NAME, f"{ODD_SLOT[:14]}…{ODD_SLOT[-15:]}"} <= set(saw.pop("plotted"))
    assert saw == {
        "opening": [3, 5],
        "injected": 0,
        "fixed": [1, 2],
        "broken": [3],
        "sides": ["gold", "worse", ODD_NAME],
        "visible": ["0"] * 3,
        "errors": [[1, 2, 4, 5], [1], [2], [5], [4]],
        "song": [1, 2, 5],
        "unseen": [2, 6],
        "search": [2],
        "confusion": [2],
        "pages": [30, 60, True],
        "odd": [6],
        "values": ["</script><!--", "東京"] * 2,
        "lines": [ODD_TEXT] * 2,
    }
