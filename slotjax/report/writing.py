"""Writes the report, and keeps it off the files of any run."""

import os
from collections.abc import Sequence

from etils import epath

from slotjax.errors import SlotjaxError
from slotjax.files import PathLike, absolute, is_local, write_lines
from slotjax.report.loading import analyse_runs
from slotjax.report.page import render
from slotjax.run_files import ALL, RUN, SEEDS

_RUNS_OWN = set(ALL) - {SEEDS}


def write_report(
    runs: PathLike | Sequence[PathLike], output: PathLike = "report.html", split: str | None = None
) -> epath.Path:
    """Writes one self-contained HTML page on finished runs, given by their workdirs, and returns its path.

    `split` is "valid" or "test"; without it, test if every run has one.
    Each run is compared with the first that has the same sentences.
    """
    path = _writable(output)
    analyses, split = analyse_runs([runs] if isinstance(runs, str | os.PathLike) else runs, split)
    write_lines(path, [render(analyses, split)])
    return path


def _writable(output: PathLike) -> epath.Path:
    given = absolute(output)
    if os.path.exists(given) and not os.path.isfile(given):
        raise SlotjaxError(f"{output} is not a file. Give a file's name, as in --output=report.html.")
    target = epath.Path(os.path.realpath(given)) if is_local(given) else given
    for part in (given, *given.parents, target, *target.parents):
        # Some file systems ignore case.
        if part.name.lower() in _RUNS_OWN and (part.parent / RUN).exists():
            raise SlotjaxError(f"{output} is among the files of the run in {part.parent}. Choose another --output.")
    return target
