"""Fills in the page's template."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jinja2

from slotjax.report import outcomes, plots
from slotjax.report.analysis import Analysis

_HEADLINES = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "f1_ov": "F1-ov",
    "f1_normal": "F1-normal",
    "f1_seen": "F1-seen",
    "f1_unseen": "F1-unseen",
    "intent_accuracy": "Intent",
    "sentence_accuracy": "Sentence",
}


def render(runs: Sequence[Analysis], split: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("slotjax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["score"] = lambda value, form=".2f": "–" if value is None else format(value, form)
    environment.filters["thousands"] = "{:,}".format
    environment.globals.update(plots=plots, ERRORS=outcomes.ERRORS, CHANGES=outcomes.CHANGES)
    page = environment.get_template("page.html").render(
        runs=runs,
        split=split,
        # A comparison is what a reader of several runs came for.
        shown=next((index for index, run in enumerate(runs) if run.baseline), 0),
        headlines={key: name for key, name in _HEADLINES.items() if any(r.scores.get(key) is not None for r in runs)},
        checksums=list(dict.fromkeys(run.checksum for run in runs)),
        settings=_settings(runs),
        browsed=_browsed(runs),
    )
    # A folder's name may hold bytes that are not UTF-8.
    return page.encode("utf-8", "replace").decode()


def _settings(runs: Sequence[Analysis]) -> dict[str, list[str]]:
    """Each run's value for the settings that differ, or for all the settings of a single run."""
    configs = [dict(_flat(run.config)) for run in runs]
    rows = {key: [config.get(key, "–") for config in configs] for key in sorted(set().union(*configs))}
    return {key: values for key, values in rows.items() if len(runs) == 1 or len(set(values)) > 1}


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _browsed(runs: Sequence[Analysis]) -> list[dict[str, Any]]:
    """What sentences.js reads. A run with a baseline takes its texts from there."""
    names = [run.name for run in runs]
    return [
        {
            "name": run.name,
            "baseline": names.index(run.baseline.name) if run.baseline else None,
            "texts": None if run.baseline else run.texts,
            "slots": sorted(run.slots.keys() | (run.baseline or run).slots.keys()),
            "sentences": run.sentences,
            "changes": run.changes,
        }
        for run in runs
    ]
