"""The page's figures, as SVG. Labels stay text, so that the browser's fonts draw any script."""

import functools
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from slotjax.report.analysis import Analysis

_RUN_COLOURS = ("#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#dc2626", "#65a30d", "#78350f")
_OPEN, _OPEN_BASELINE, _NORMAL, _INK = "#7c3aed", "#d0c2fb", "#94a3b8", "#334155"
_MOST_BARS, _LONGEST_LABEL = 10, 30
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "slotjax",  # The same runs give the same page.
    "text.parse_math": False,
    "font.size": 9,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": "#cbd5e1",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#eef1f5",
    "xtick.color": _INK,
    "ytick.color": _INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
}


def run_colour(index: int) -> str:
    return _RUN_COLOURS[index % len(_RUN_COLOURS)]


def _svg(width: float, height: float) -> Callable[[Callable[..., None]], Callable[..., Markup]]:
    """Turns a function that draws on axes into one that returns markup."""

    def decorate(draw: Callable[..., None]) -> Callable[..., Markup]:
        @functools.wraps(draw)
        def render(*arguments: Any) -> Markup:
            # "default" sets aside the user's matplotlibrc, which may send labels through LaTeX.
            with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(), io.StringIO() as file:
                warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
                figure = Figure((width, height), layout="constrained")
                draw(figure.subplots(), *arguments)
                figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
                return Markup(file.getvalue()[file.getvalue().index("<svg") :])

        return render

    return decorate


@_svg(3.8, 2.7)
def learning_curve(axes: Axes, runs: Sequence[Analysis], field: str) -> None:
    for index, run in enumerate(runs):
        values = [getattr(epoch, field) for epoch in run.epochs]
        if values and None not in values:
            axes.plot(range(1, len(values) + 1), values, color=run_colour(index))
            axes.plot(run.best_epoch, values[run.best_epoch - 1], "o", color=run_colour(index), markeredgecolor="white")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axes.set_xlabel("epoch")
    axes.grid(axis="y")


@_svg(5.6, 3.8)
def error_rates(axes: Axes, run: Analysis) -> None:
    slots = [slot for slot in run.slots_by_error_rate() if slot.gold][:_MOST_BARS]
    rates = [slot.error_rate or 0 for slot in slots]
    bars = axes.barh(range(len(slots)), rates, 0.7, color=[_OPEN if slot.is_open else _NORMAL for slot in slots])
    axes.bar_label(bars, [f"{slot.gold - slot.right:,} of {slot.gold:,}" for slot in slots], padding=4, fontsize=8)
    axes.set_xlim(0, 1.25 * max([1, *rates]))
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(100, axes.get_xlim()[1])])
    _finish_bars(
        axes, [slot.name for slot in slots], "error rate (%)", [("open-vocabulary", _OPEN), ("normal", _NORMAL)]
    )


@_svg(5.6, 3.8)
def open_slot_f1(axes: Axes, run: Analysis) -> None:
    largest = sorted((slot for slot in run.slots.values() if slot.is_open), key=lambda slot: -slot.gold)
    names = [slot.name for slot in largest[:_MOST_BARS]]
    series = [(run.baseline, _OPEN_BASELINE), (run, _OPEN)] if run.baseline else [(run, _OPEN)]
    thickness = 0.8 / len(series)
    for index, (each, colour) in enumerate(series):
        places = [row + (index + 0.5) * thickness - 0.4 for row in range(len(names))]
        scores = [each.slots[name].f1 if name in each.slots else 0 for name in names]
        axes.bar_label(axes.barh(places, scores, thickness, color=colour), fmt="%.1f", padding=4, fontsize=7)
    axes.set(xlim=(0, 112), xticks=range(0, 101, 20))
    _finish_bars(axes, names, "F1", [(each.name, colour) for each, colour in series])


@_svg(5.0, 3.4)
def reliability(axes: Axes, run: Analysis) -> None:
    confidences, precisions, spans = zip(*run.calibration(), strict=True)
    axes.plot([0, 1], [0, 1], color=_NORMAL, linestyle="--", linewidth=1)
    axes.plot(confidences, precisions, color=run_colour(0), linewidth=1)
    sizes = [12 + 200 * count / max(spans) for count in spans]
    axes.scatter(confidences, precisions, sizes, color=run_colour(0), edgecolor="white", zorder=3, clip_on=False)
    axes.set(xlim=(0, 1.03), ylim=(0, 1.05), xlabel="mean confidence", ylabel="share that is right")
    axes.grid()


def _finish_bars(axes: Axes, names: Sequence[str], measure: str, legend: Sequence[tuple[str, str]]) -> None:
    axes.set_yticks(range(len(names)), map(_label, names))
    axes.set(xlabel=measure, ylim=(max(len(names), 4) - 0.4, -0.6))
    axes.grid(axis="x")
    handles, labels = [Patch(color=colour) for _, colour in legend], [_label(name) for name, _ in legend]
    axes.figure.legend(handles, labels, loc="outside upper right", ncols=2, handlelength=1)


def _label(name: str) -> str:
    """A long name loses its middle, since names often share a start or an end."""
    name, half = name.encode("utf-8", "replace").decode().replace("\n", " "), _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"
