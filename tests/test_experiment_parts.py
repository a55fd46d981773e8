"""The statistics, the output formats, and the processes."""

import csv
import html
import io
import os
import signal
import sys

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from slotjax.errors import Interrupted
from slotjax.experiments import markup
from slotjax.experiments.definition import Claim, Experiment, Row, Table
from slotjax.experiments.processes import core_shares, run_commands
from slotjax.experiments.results import Results, bootstrap_key
from slotjax.experiments.significance import paired_bootstrap, t_test
from slotjax.experiments.summary import summarize


def one_span_each(right):
    return np.stack([2 * right, np.full(len(right), 2)], axis=1)


def python(script):
    return [sys.executable, "-S", "-c", f"import os, signal, sys, time\n{script}"]


def summary_of(ours, theirs, p_bootstrap=0.01, name="ours", **claim):
    """Two rows with these test scores, and 90 on validation data."""
    rows, claim = [Row(name, "a"), Row("theirs", "b")], Claim(name, name, "theirs", **claim)
    runs = [
        {"row": row.folder, "seed": seed, "scores": {"test.f1": f1, "valid.f1": 90}, "data": {"test": "same"}}
        for row, scores in zip(rows, (ours, theirs), strict=True)
        for seed, f1 in enumerate(scores)
    ]
    experiment = Experiment("name", name, [Table(name, rows, "theirs", claims=[claim])])
    return summarize(Results(experiment, {}, runs, [{"of": bootstrap_key(*rows, claim.measure), "p": p_bootstrap}], []))


def test_the_t_test_is_welchs():
    ours, theirs = [94.3, 94.0, 93.7, 94.4], [93.2, 92.1]
    assert t_test(ours, theirs) == pytest.approx(stats.ttest_ind(ours, theirs, equal_var=False).pvalue)
    assert t_test(ours, [93.2]) is t_test([1, 1], [2, 2]) is None


def test_the_bootstrap_is_paired_and_seeded():
    theirs = np.arange(1000) % 2
    ours = theirs.copy()
    ours[:100:2], ours[101:165:2] = 1, 0
    ours_counts, their_counts = [one_span_each(ours)] * 3, [one_span_each(theirs)] * 2
    p = paired_bootstrap([(1, ours_counts, their_counts)])
    assert p == pytest.approx(stats.ttest_rel(ours, theirs).pvalue, abs=0.015)
    assert p == paired_bootstrap([(1, their_counts, ours_counts)])
    assert paired_bootstrap([(1, ours_counts, ours_counts[:1])]) == 1
    # An equal gain on two splits is no change in the gap between them.
    assert paired_bootstrap([(sign, ours_counts, their_counts) for sign in (1, -1)]) > 0.9


@pytest.mark.parametrize(
    ("ours", "options", "verdict"),
    [
        ([85, 85.1], {}, "Held"),
        ([85, 85.1], {"p_bootstrap": 0.2}, "Inconclusive"),
        ([85], {}, "Inconclusive"),
        ([79, 81], {}, "Did not hold"),
        ([], {}, "Not run"),
        ([85, 85.1], {"measure": "drop.f1"}, "Held"),
        ([80, 80.1], {"no_worse": True}, "Held"),
        ([79, 81], {"no_worse": True}, "Inconclusive"),
        ([70, 70.1], {"no_worse": True}, "Did not hold"),
    ],
)
def test_verdicts(ours, options, verdict):
    assert f"\n{verdict}: ours." in markup.markdown(summary_of(ours, [80, 80.1], **options))


@pytest.mark.parametrize(
    "name", ["<script>alert(1)</script>", "a|b *c* _d_ `e` ~~f~~ \\", "[x](y) ![x](y) &amp;", "=SUM(A1)", "@x", "-1+2"]
)
def test_names_stay_text_in_markdown_and_csv(name):
    summary = summary_of([1, 2], [3, 4], name=name)
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markup.markdown(summary))
    assert all(f"<{tag}>{html.escape(name)}</{tag}>" in page for tag in ("h1", "h2", "td"))
    line = next(line for line in csv.DictReader(io.StringIO(markup.csv_text(summary))) if line["measure"] == "test.f1")
    assert (line["row"], float(line["difference"])) == ("'" * (name[0] in "=@-") + name, -2)


def test_names_stay_text_in_latex():
    text = markup.latex(summary_of([1, 2], [3, 4], name="[1] \\input{x} & 5% $a_b^c$ #~\n<"))
    escaped = r"{[}1] \textbackslash{}input\{x\} \& 5\% \$a\_b\textasciicircum{}c\$ \#\textasciitilde{} \textless{}"
    assert f"\n{escaped} & 2 of 3 & " in text
    assert "\\input" not in text


def test_a_crash_ends_only_its_own_run(tmp_path):
    failures = run_commands(
        {
            "killed": python("os.kill(os.getpid(), signal.SIGKILL)"),
            "refused": python("print('log', file=sys.stderr); sys.exit('The cause.')"),
            "fine": python(f"os.mkdir({str(tmp_path / 'done')!r})"),
        }
    )
    assert "memory" in failures.pop("killed")
    assert failures == {"refused": "The cause."}
    assert (tmp_path / "done").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins processes")
def test_jobs_run_at_once_on_their_own_cores(tmp_path):
    assert core_shares(range(7), 3) == [range(2), range(2, 4), range(4, 7)]
    cores = sorted(os.sched_getaffinity(0))
    meet = f"""
signal.alarm(20)
os.mkdir({str(tmp_path)!r} + f"/{{os.getpid()}}")
while len(os.listdir({str(tmp_path)!r})) < 2:
    time.sleep(0.01)
sys.exit(str(sorted(os.sched_getaffinity(0))))"""
    shares = run_commands(dict.fromkeys("ab", python(meet)), jobs=2).values()
    assert sorted(shares) == sorted(map(str, core_shares(cores, 2)))
    assert sorted(os.sched_getaffinity(0)) == cores


def test_runs_that_share_a_gpu_take_only_the_memory_that_they_need(monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    commands = dict.fromkeys("ab", python('sys.exit(os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE", "unset"))'))
    assert [run_commands(commands, jobs)["b"] for jobs in (1, 2)] == ["unset", "false"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_run_save_and_starts_no_other(number, tmp_path):
    saving = f"""
def save(*_):
    time.sleep(0.2)
    os.mkdir({str(tmp_path / "saved")!r})
    sys.exit(1)
signal.signal(signal.SIGINT, save), signal.signal(signal.SIGTERM, save)
os.kill(os.getppid(), {int(number)})
time.sleep(20)"""
    with pytest.raises(Interrupted) as stop:
        run_commands({"first": python(saving), "second": python(f"os.mkdir({str(tmp_path / 'second')!r})")})
    assert (stop.value.exit_code, os.listdir(tmp_path)) == (128 + number, ["saved"])
