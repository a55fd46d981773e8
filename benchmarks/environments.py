"""The peers' own Python environments, and the facts about the machine that a result depends on."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

from measure import Failure, measure

# spaCy gets an environment without torch, which it would spend its start importing.
PACKAGES = {"torch": ("torch", "transformers", "python-crfsuite", "numpy"), "spacy": ("spacy",)}

_VERSIONS = """
import importlib.metadata, sys
found = {package.name.lower().replace("_", "-"): package.version for package in importlib.metadata.distributions()}
print(", ".join(f"{name} {found[name]}" for name in sys.argv[1:] if name in found))
"""


def make_environment(name: str, folder: Path) -> str:
    """Its Python. An environment that is already complete is kept."""
    python, complete = folder / "bin" / "python", folder / "complete"
    if not complete.exists():
        uv = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
        if uv is None:
            raise Failure(f"Install uv, or give --{name}-python a Python with {', '.join(PACKAGES[name])}.")
        print(f"Installing {', '.join(PACKAGES[name])} in {folder}.", file=sys.stderr)
        measure(uv, "venv", "--allow-existing", f"--python={sys.executable}", folder)
        measure(uv, "pip", "install", "--compile-bytecode", f"--python={python}", *PACKAGES[name])
        complete.touch()
    return str(python)


def versions(python: str, *packages: str) -> str:
    """Of those of the packages that are installed."""
    return measure(python, "-c", _VERSIONS, *packages).output.strip()


def hardware() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, memory = sorted(os.sched_getaffinity(0)), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    processor = named[1] if named else platform.machine()
    return f"{processor}, {memory:.0f} GB; every side on the cores {cores}. Python {platform.python_version()}"
