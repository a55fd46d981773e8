"""The files that an experiment leaves."""

import contextlib
import logging
import zlib
from collections.abc import Iterable, Iterator

from etils import epath

from slotjax.errors import SlotjaxError
from slotjax.experiments.markup import FORMATS
from slotjax.experiments.results import Results, RunLine, read_results, span_counts, write_results
from slotjax.experiments.summary import Summary, summarize
from slotjax.files import PathLike, absolute, write_lines

log = logging.getLogger(__name__)


def write_outputs(results: Results, output: PathLike) -> Summary:
    summary, folder, name = summarize(results), absolute(output), results.experiment.name
    _keep_other_runs(folder / f"{name}.results.jsonl", results)
    write_results(folder / f"{name}.results.jsonl", results)
    for suffix, render in FORMATS.items():
        write_lines(folder / f"{name}.{suffix}", [render(summary)])
    log.info("The tables are in %s, as %s.{%s,results.jsonl}.", output, name, ",".join(FORMATS))
    return summary


def _keep_other_runs(path: epath.Path, results: Results) -> None:
    """A results file may be all that is left of its runs."""
    before: dict[str, RunLine] = {}
    with contextlib.suppress(SlotjaxError):  # Nothing can be read from a damaged one.
        before = recorded_runs([path] if path.exists() else [])
    if before.keys() - {run.get("fingerprint") for run in results.runs}:
        kept = path.with_suffix(f".{zlib.crc32(path.read_bytes()):08x}.jsonl")
        path.copy(kept, overwrite=True)
        log.warning("%s had runs that the new tables lack. It is now %s.", path, kept.name)


def tables_from_results(path: PathLike, output: PathLike | None = None) -> Summary:
    """The same tables again, from a results file alone. With `output`, it writes them into that folder."""
    with _reading(path):
        results = read_results(absolute(path))
        return summarize(results) if output is None else write_outputs(results, output)


def recorded_runs(paths: Iterable[PathLike]) -> dict[str, RunLine]:
    """The runs in results files, by the fingerprint of their settings and data."""
    runs = {}
    for path in paths:
        with _reading(path):
            for run in read_results(absolute(path)).runs:
                if "fingerprint" in run and span_counts(run):
                    runs[run["fingerprint"]] = run
    return runs


@contextlib.contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, zlib.error) as error:
        raise SlotjaxError(
            f"{path} is damaged, or no results file. Give an experiment's NAME.results.jsonl."
        ) from error
