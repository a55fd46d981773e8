"""launch.sh against a stand-in gcloud, whose one worker is a folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from slotjax import runtime

LAUNCH = Path(__file__).parents[1] / "launch.sh"
AWKWARD = ['--data=my files/it\'s "here"', "--workdir=gs://bucket/$HOME `id` a\\b", "", "two\nlines"]
GCLOUD = """
import json, os, shutil, subprocess, sys
words, worker = sys.argv[1:], os.environ["WORKER"]
print(json.dumps(words), file=open(os.path.join(worker, "calls"), "a"))
if words[3] == "scp":
    shutil.copy(words[4], os.path.join(worker, words[5].partition(":")[2]))
else:
    sys.exit(subprocess.call(["sh", "-c", words[-1].removeprefix("--command=")], cwd=worker))
"""
ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


@pytest.fixture
def launch(tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name, source in {"gcloud": GCLOUD, "python": ECHO, "uv": ECHO, "nvidia-smi": "print('570.1')"}.items():
        (programs / name).write_text(f"#!{sys.executable}\n{source}")
        (programs / name).chmod(0o755)

    def launch(*words, script=LAUNCH, **variables):
        settings = {"PATH": f"{programs}:{os.environ['PATH']}", "WORKER": str(tmp_path), "SLOTJAX_VENV": str(tmp_path)}
        return subprocess.run([script, *words], env=os.environ | settings | variables, capture_output=True, text=True)

    return launch


def test_arguments_reach_the_workers_whole(launch, tmp_path):
    done = launch("tpu", "pod", "--zone=z", "--project=p", "--", *AWKWARD, SLOTJAX_ACCELERATOR="tpu")
    assert json.loads(done.stdout) == ["-m", "slotjax.main", *AWKWARD, "--distributed"]
    assert "jax[tpu]" in done.stderr
    copy, run = map(json.loads, (tmp_path / "calls").read_text().splitlines())
    assert copy[:4] + copy[5:] == [
        "compute",
        "tpus",
        "tpu-vm",
        "scp",
        "pod:slotjax.tar.gz",
        "--zone=z",
        "--project=p",
        "--worker=all",
    ]
    assert run[:-1] == ["compute", "tpus", "tpu-vm", "ssh", "pod", "--zone=z", "--project=p", "--worker=all"]
    assert (tmp_path / "slotjax/configs/snips_adv.py").exists()


def test_a_dry_run_only_prints(launch, tmp_path):
    assert launch("tpu", "pod", "--zone=z", "--dry-run", "--", "--config=demo").stdout.count("'gcloud' 'compute'") == 2
    assert not (tmp_path / "calls").exists()
    assert "Usage" in launch("tpu", "pod", "--", "--config=demo").stderr


def test_the_gpu_driver_chooses_the_build_and_set_up_happens_once(launch):
    first, second = (launch(JAX_PLATFORMS="", SLOTJAX_ACCELERATOR="") for _ in range(2))
    assert ("jax[cuda12]" in first.stderr, second.stderr) == (True, "")
    assert json.loads(second.stdout) == ["-m", "slotjax.main", "demo"]


def test_the_chips_that_the_library_knows_choose_the_tpu_build(launch, tmp_path):
    script, device = tmp_path / "launch.sh", tmp_path / "pci/device"
    script.write_text(LAUNCH.read_text().replace(str(runtime._PCI_DEVICES), str(device.parent)))
    script.chmod(0o755)
    for name in ("slotjax", "requirements.lock", "pyproject.toml"):
        (tmp_path / name).symlink_to(LAUNCH.with_name(name))
    device.mkdir(parents=True)
    (device / "vendor").write_text(runtime._GOOGLE + "\n")
    network_card = "0x0042"
    for chip in (*runtime._TPU_CHIPS, network_card):
        (device / "device").write_text(chip + "\n")
        launch(script=script, JAX_PLATFORMS="", SLOTJAX_ACCELERATOR="")
        assert (" tpu " in (tmp_path / ".installed").read_text()) == (chip != network_card)
