"""A process for each run, so that a crash or a lack of memory ends only that run."""

import logging
import os
import queue
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent import futures

from slotjax.checkpoints import stop_requests
from slotjax.errors import Interrupted

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


def find_backend() -> str:
    """JAX's default one. Another process asks, since the one that does holds the devices until it ends."""
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        return "cpu"
    probe = [sys.executable, "-c", "import jax; print(jax.default_backend())"]
    words = subprocess.run(probe, capture_output=True, text=True, env=_environment(shared=True)).stdout.split()
    return words[-1] if words else "cpu"


def _environment(shared: bool) -> dict[str, str]:
    """JAX would take three quarters of a GPU's memory at its start."""
    return ({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if shared else {}) | dict(os.environ)


def core_shares(cores: Sequence[int], jobs: int) -> list[Sequence[int]]:
    """Neighbouring cores for each job. With more jobs than cores, some share one."""
    bounds = [job * len(cores) // jobs for job in range(jobs + 1)]
    return [cores[bounds[job] : max(bounds[job + 1], bounds[job] + 1)] for job in range(jobs)]


def run_commands(commands: Mapping[str, Sequence[str]], jobs: int = 1) -> dict[str, str]:
    """Runs them all, `jobs` at a time, and returns why each that failed did so, by its label."""
    jobs = max(min(jobs, len(commands)), 1)
    free_cores: queue.SimpleQueue[Sequence[int]] = queue.SimpleQueue()
    for share in core_shares(sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else [], jobs):
        free_cores.put(share)
    started: list[subprocess.Popen[str]] = []

    def run(number: int, label: str) -> str | None:
        if signals:
            return None
        log.info("Run %d of %d: %s", number, len(commands), label)
        cores = free_cores.get()
        try:
            if cores:
                os.sched_setaffinity(0, cores)  # This pins the thread, and the process inherits from it.
            return _follow(label, commands[label], _environment(shared=jobs > 1), started)
        finally:
            free_cores.put(cores)

    with stop_requests() as signals, futures.ThreadPoolExecutor(jobs) as pool:
        outcomes = {label: pool.submit(run, number, label) for number, label in enumerate(commands, 1)}
        told = 0
        try:
            while futures.wait(outcomes.values(), _POLL_SECONDS).not_done:
                while signals and told < len(started):
                    # The run may have had our signal too, and a second of one kind would stop it before it saves.
                    started[told].send_signal(signal.SIGTERM if signals[0] == signal.SIGINT else signal.SIGINT)
                    told += 1
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for process in started:
                process.kill()
    if signals:
        raise Interrupted("Stopped. The same command continues the experiment.", signals[0])
    return {label: reason for label, outcome in outcomes.items() if (reason := outcome.result())}


def _follow(
    label: str, command: Sequence[str], env: Mapping[str, str], started: list[subprocess.Popen[str]]
) -> str | None:
    """Passes the process's log on, and returns the reason if it fails."""
    last_line = ""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace", env=env
    ) as process:
        started.append(process)
        for last_line in filter(None, map(str.strip, process.stderr or ())):
            log.info("[%s] %s", label, last_line)
    if (code := process.returncode) >= 0:
        return (last_line or f"It exited with status {code}.") if code else None
    hint = " If memory ran out, lower --jobs, --together or train.batch_size." * (code == -signal.SIGKILL)
    return f"Signal {-code} ended it ({signal.strsignal(-code)}).{hint}"
