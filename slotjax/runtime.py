"""Process-wide JAX set-up for the commands. The library leaves these choices to its caller."""

import ctypes
import logging
import os
import platform
import sys
import threading
from pathlib import Path
from typing import Any

import jax

from slotjax.errors import SlotjaxError

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_DEVICE = Path("/dev/nvidiactl")
# M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_MAX.
_MALLOC_OPTIONS = {-1: 2**30, -2: 2**26, -4: 0}
_GOOGLE = "0x1ae0"
# Google's other PCI devices are network cards and disks. launch.sh reads the next line too.
_TPU_CHIPS = {"0x0027", "0x0056", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076"}


def start() -> None:
    """Caches compiled programs on disk, and refuses to fall back to the CPU in silence."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        jax.config.update("jax_compilation_cache_dir", os.path.join(cache, "slotjax", "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    # Orbax logs a traceback for each error that it also raises.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    sys.unraisablehook = _quiet_about_abandoned_writes

    remedy = "Run ./launch.sh, which installs the right JAX, or set JAX_PLATFORMS=cpu to use the CPU."
    try:
        backend = jax.default_backend()
    except (RuntimeError, AssertionError) as error:
        raise SlotjaxError(f"JAX cannot start its devices ({error!s:.200}). {remedy}") from error
    if backend == "cpu" and not jax.config.values["jax_platforms"] and (accelerator := _attached_accelerator()):
        raise SlotjaxError(f"This machine has {accelerator}, but JAX cannot use it. {remedy}")


def compute_on_calling_thread() -> None:
    """glibc keeps a freed block of over 64 MB for the main thread alone. Call this before JAX starts its CPU."""
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def keep_freed_memory() -> None:
    """Each step on a CPU allocates its scratch memory anew, and glibc would give it back and fault it in again."""
    if platform.libc_ver()[0] == "glibc" and jax.default_backend() == "cpu":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def join_hosts(coordinator: str | None, processes: int | None, process_id: int | None, seconds: int) -> None:
    """Joins the other processes of a run. Without a coordinator, JAX finds them from the TPU, Slurm or MPI set-up."""
    if coordinator and not (processes is not None and process_id is not None and 0 <= process_id < processes):
        raise SlotjaxError("--coordinator needs --processes=N and a --process-id from 0 to N-1.")
    # The training loop answers SIGTERM itself.
    jax.config.update("jax_enable_preemption_service", False)
    # The CPU's collectives report on standard output, which is for results.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    failures: list[Exception] = []

    def join() -> None:
        try:
            jax.distributed.initialize(
                coordinator,
                processes,
                process_id,
                cluster_detection_method="deactivate" if coordinator else None,
                initialization_timeout=seconds + 60,
            )
        except (ValueError, RuntimeError) as error:
            failures.append(error)

    # JAX's own timeout aborts the process with a C++ stack, so ours comes first.
    thread = threading.Thread(target=join, daemon=True)
    thread.start()
    thread.join(seconds)
    if thread.is_alive() or failures:
        reason = f"{failures[0]!s:.200}" if failures else f"not all of them joined within {seconds} s"
        raise SlotjaxError(
            f"Could not reach the other hosts ({reason}). Start the same command on every host, "
            "check --coordinator, or raise --join-seconds."
        )
    if jax.process_index() > 0:
        logging.getLogger("slotjax").setLevel(logging.ERROR)


def _quiet_about_abandoned_writes(unraisable: Any) -> None:
    """After one write fails, on a full disk say, TensorStore prints a traceback for each of the others."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def _attached_accelerator() -> str | None:
    if _NVIDIA_DEVICE.exists() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        return "an NVIDIA GPU"
    vendors = [vendor for vendor in _PCI_DEVICES.glob("*/vendor") if vendor.read_text().strip() == _GOOGLE]
    return "a TPU" if any(vendor.with_name("device").read_text().strip() in _TPU_CHIPS for vendor in vendors) else None
