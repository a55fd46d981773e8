"""Several devices, several processes, and runs that are stopped or killed. These need processes of their own."""

import json
import os
import platform
import random
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from helpers import SIMPLEST_FLAGS, SYNTHETIC, assert_close, flags, json_lines

import slotjax
from slotjax import runtime

# 85 sentences leave a last batch of 5, so some of 8 devices get only filler.
SPLITS = {"train": SYNTHETIC.train[:85], "valid": SYNTHETIC.valid[:21], "test": SYNTHETIC.test[:21]}
KILLS = int(os.environ.get("SLOTJAX_TEST_KILLS", 3))


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts the default recipe, with its dropout, value swapping and row-sparse updates, in a small size."""
    data = tmp_path_factory.mktemp("data")
    for split, examples in SPLITS.items():
        (data / f"{split}.jsonl").write_text("".join(json.dumps(example.record()) + "\n" for example in examples))
    settings = {"words.width": 8, "words.affix_width": 4, "model.width": 8, "train.batch_size": 8}
    settings |= {"train.epochs": 2 * KILLS, "train.learning_rate": 0.05, "objective.epsilon": 0.05}
    common = [f"--data={data}", "--config=demo", *flags(settings)]

    started = []

    def start(workdir, *options, devices=1, prefix=()):
        command = [*prefix, sys.executable, "-m", "slotjax.main", *common, f"--workdir={workdir}", *options]
        environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
        started.append(subprocess.Popen(command, env=environment, stdout=-1, stderr=-1, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def finish(process, code=0):
    output, log = process.communicate(timeout=120)
    assert process.returncode == code, log
    assert "Traceback" not in log
    return output, log


def outcome(workdir):
    metrics = json.loads((workdir / "metrics.json").read_text())
    checksum = json.loads((workdir / "model/manifest.json").read_text())["checksum"]
    return (
        metrics["train_loss"],
        metrics["test"],
        json_lines((workdir / "predictions/test.jsonl").read_text()),
        checksum,
    )


def assert_same_within_rounding(workdir, reference):
    ours, theirs = outcome(workdir), outcome(reference)
    assert_close(ours[0], theirs[0], 1e-3)
    assert ours[1]["f1"] == theirs[1]["f1"] > 0
    assert [record["tags"] for record in ours[2]] == [record["tags"] for record in theirs[2]]


def wait_for(process, text):
    assert any(text in line for line in process.stderr)


def coordinator():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(scope="module")
def reference(start, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("reference")
    finish(start(workdir))
    return workdir


@pytest.fixture(scope="module")
def stopped(start, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("stopped")
    process = start(workdir)
    wait_for(process, "Epoch 1:")
    process.send_signal(signal.SIGTERM)
    assert "The same command continues the run" in finish(process, 128 + signal.SIGTERM)[1]
    return workdir


def test_simulated_devices_agree(start, reference, tmp_path):
    finish(start(tmp_path, devices=8))
    assert json.loads((tmp_path / "metrics.json").read_text())["devices"] == 8
    assert_same_within_rounding(tmp_path, reference)


def test_two_processes_agree_and_one_reports(start, reference, tmp_path):
    address = coordinator()
    processes = [start(tmp_path, address, "--processes=2", f"--process-id={index}") for index in range(2)]
    first, second = map(finish, processes)
    assert ["F1" in first[0], "Epoch" in first[1], "F1" in second[0], "Epoch" in second[1]] == [
        True,
        True,
        False,
        False,
    ]
    assert_same_within_rounding(tmp_path, reference)

    command = [sys.executable, "-m", "slotjax.main", "predict", f"--model={tmp_path}", SPLITS["test"][0].text]
    command += [coordinator(), "--processes=2"]
    processes = [subprocess.Popen([*command, f"--process-id={n}"], stdout=-1, stderr=-1, text=True) for n in range(2)]
    (record,), silence = (json_lines(finish(process)[0]) for process in processes)
    assert (record["tags"], silence) == (outcome(tmp_path)[2][0]["tags"], [])


def test_data_on_the_devices_of_two_processes_agrees_with_one(start, tmp_path):
    address, several = coordinator(), [*SIMPLEST_FLAGS, "--config.train.epochs=6", "--config.train.steps_per_call=3"]
    runs = [start(tmp_path / "two", *several, address, "--processes=2", f"--process-id={n}", devices=2) for n in (0, 1)]
    for process in [*runs, start(tmp_path / "one", *several)]:
        finish(process)
    assert_same_within_rounding(tmp_path / "two", tmp_path / "one")


def test_hosts_that_share_no_workdir_are_refused(start, tmp_path):
    address = coordinator()
    for process in [start(tmp_path / str(n), address, "--processes=2", f"--process-id={n}") for n in range(2)]:
        assert "a workdir that they share" in finish(process, 1)[1]


def test_a_seed_trained_with_others_matches_its_own_run(start, reference, tmp_path):
    assert "test, mean" in finish(start(tmp_path, "--seeds=0,1"))[0]
    assert_same_within_rounding(tmp_path / "seeds/0", reference)
    assert outcome(tmp_path / "seeds/1")[0] != outcome(reference)[0]


def test_a_stopped_run_goes_on_on_two_devices(start, reference, stopped, tmp_path):
    workdir = shutil.copytree(stopped, tmp_path / "run")
    assert "Continuing in epoch" in finish(start(workdir, devices=2))[1]
    assert_same_within_rounding(workdir, reference)


def test_a_resume_that_cannot_work_is_refused_and_loses_nothing(start, reference, stopped, tmp_path):
    workdir = shutil.copytree(stopped, tmp_path / "run")
    assert "with seed=0, not 1" in finish(start(workdir, "--config.seed=1"), 1)[1]
    assert "on other data" in finish(start(workdir, "--test=synthetic"), 1)[1]

    full_disk = ["bash", "-c", 'ulimit -f 50 && exec "$@"', "-"]
    assert "disk full" in finish(start(workdir, "--checkpoint-seconds=0", prefix=full_disk), 1)[1]
    assert slotjax.load(workdir).predict(["play blue train"])[0]["tokens"] == ["play", "blue", "train"]
    assert "Continuing in epoch" in finish(start(workdir, "--overwrite"))[1]
    assert outcome(workdir) == outcome(reference)


def test_killed_runs_end_with_the_same_bits(start, reference, tmp_path):
    rng = random.Random(0)
    for kill in range(KILLS):
        process = start(tmp_path, "--checkpoint-seconds=0")
        # The first checkpoint is whole once the second epoch has ended.
        wait_for(process, "Epoch" if kill else "Epoch 2:")
        time.sleep(rng.uniform(0, 0.05))
        # Every other kill waits for a save to be under way.
        while kill % 2 and process.poll() is None and not list(tmp_path.glob("*/arrays-*tmp*")):
            time.sleep(0.001)
        process.kill()
        finish(process, -signal.SIGKILL)
    assert "Continuing in epoch" in finish(start(tmp_path))[1]
    assert outcome(tmp_path) == outcome(reference)


def test_set_ups_that_cannot_work_get_a_message(start, tmp_path):
    assert "--config.train.batch_size=9" in finish(start(tmp_path, devices=3), 1)[1]
    alone = start(tmp_path, coordinator(), "--processes=2", "--process-id=0", "--join-seconds=1")
    assert "not all of them joined within 1 s" in finish(alone, 1)[1]


def test_an_accelerator_that_jax_cannot_use_is_not_passed_over(monkeypatch, tmp_path):
    (tmp_path / "chip").mkdir()
    (tmp_path / "chip/vendor").write_text("0x1ae0\n")
    (tmp_path / "chip/device").write_text("0x005e\n")
    monkeypatch.setattr(runtime, "_PCI_DEVICES", tmp_path)
    monkeypatch.setattr(runtime, "_NVIDIA_DEVICE", tmp_path / "none")
    runtime.start()
    monkeypatch.setattr(type(runtime.jax.config), "values", runtime.jax.config.values | {"jax_platforms": None})
    with pytest.raises(slotjax.SlotjaxError, match="has a TPU, but JAX cannot use it"):
        runtime.start()


def test_the_step_works_under_shard_map_and_for_several_steps():
    script = """
import jax, numpy as np, optax, slotjax
from jax.sharding import Mesh, PartitionSpec as P
from helpers import assert_close, batch_of, tagger

model, optimizer = tagger(), optax.sgd(0.1, momentum=0.5)
batches = [batch_of(range(first, first + 5), rows=8) for first in (0, 5)]
state = expected = slotjax.init_state(slotjax.init_params(model, batches[0]), optimizer)
alone = jax.jit(slotjax.make_train_step(model, slotjax.FGV(), optimizer))
for batch in batches:
    expected, _ = alone(expected, batch)
steps = slotjax.repeated(slotjax.make_train_step(model, slotjax.FGV(), optimizer, axis_name="data"))
mesh = Mesh(np.array(jax.devices()), ("data",))
mapped = jax.jit(jax.shard_map(steps, mesh=mesh, in_specs=(P(), P(None, "data")), out_specs=P()))
state, terms = mapped(state, jax.tree.map(lambda *arrays: np.stack(arrays), *batches))
assert terms["sentences"] == 10
assert_close(state, expected)
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4"}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=os.path.dirname(__file__), check=True)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the allocator is not glibc's")
def test_a_large_step_does_not_fault_its_memory_in_again():
    script = """
import resource, jax
from slotjax import runtime

runtime.compute_on_calling_thread()
runtime.keep_freed_memory()
step = jax.jit(lambda x: jax.lax.scan(lambda total, row: (total + row, None), x, x[:, None] * x)[0])
for _ in range(20):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    step(jax.numpy.ones(5000)).block_until_ready()
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    # The step's 100 MB of scratch memory are 24,000 pages.
    assert int(subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"JAX_PLATFORMS": "cpu"})) < 100
