"""The report's figures."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from q2bench.names import counted
from q2bench.report.analysis import BackgroundReport
from q2bench.report.comparison import THRESHOLDS, Comparison, TaskCurve
from q2bench.report.statistics import AGGREGATES, Estimate

# Okabe and Ito's colour-blind-safe palette without its yellow, and three of Paul Tol's muted colours.
COLOURS = ["#444444", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#999933", "#882255"]
DASHES = ["-", "--", ":", "-."]
STYLE: Any = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Venues refuse Type 3 fonts.
    "text.parse_math": False,
}
TASK_COLUMNS = 4
KINDS = ("aggregates", "profile", "iqm", "tasks")

Styles = Mapping[str, dict[str, Any]]


@dataclass(frozen=True)
class Drawing:
    kind: str
    name: str
    caption: str
    png: bytes
    pdf: bytes


def method_styles(methods: Iterable[str]) -> Styles:
    """One look for each method, in every figure of a suite."""
    return {
        method: {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}
        for index, method in enumerate(methods)
    }


def draw_comparison(comparison: Comparison, styles: Styles) -> list[Drawing]:
    name = f"{comparison.background}-{comparison.step}"
    at = f"at step {comparison.step:,}"
    with matplotlib.rc_context(STYLE):
        return [
            _export("aggregates", name, f"Aggregate scores {at}.", _aggregates(comparison, styles)),
            _export("iqm", name, "IQM over training.", _iqm_over_steps(comparison, styles)),
            _export("profile", name, f"Performance profiles {at}: higher is better.", _profiles(comparison, styles)),
        ]


def draw_tasks(background: BackgroundReport, styles: Styles) -> Drawing:
    caption = "Mean return on each task. A curve that ends early has no run at the report's step yet."
    with matplotlib.rc_context(STYLE):
        return _export("tasks", background.name, caption, _tasks(background, styles))


def _aggregates(comparison: Comparison, styles: Styles) -> Figure:
    methods = list(comparison.aggregates)
    figure = Figure(figsize=(11, 1.3 + 0.32 * len(methods)))
    panels = figure.subplots(1, len(AGGREGATES), sharey=True)
    for axes, (name, aggregate) in zip(panels, AGGREGATES.items(), strict=True):
        for row, method in enumerate(methods):
            value, low, high = comparison.aggregates[method][name]
            colour = styles[method]["color"]
            axes.plot([low, high], [row, row], color=colour, linewidth=9, alpha=0.4, solid_capstyle="butt")
            axes.plot(value, row, "o", color=colour, markersize=6)
        axes.set_title(f"{aggregate.label} (lower is better)" if name == "optimality_gap" else aggregate.label)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.margins(x=0.08)
        axes.grid(False, axis="y")
        axes.tick_params(axis="y", length=0)
    panels[0].set_yticks(range(len(methods)), methods)
    panels[0].set_ylim(len(methods) - 0.4, -0.6)
    figure.supxlabel(f"Score (return / 1000) on {comparison.background}", fontsize="medium")
    return figure


def _iqm_over_steps(comparison: Comparison, styles: Styles) -> Figure:
    figure, axes = _single_panel(comparison.background, comparison.iqm_curves, styles)
    for method, estimate in comparison.iqm_curves.items():
        _band(axes, comparison.curve_steps, estimate, styles[method])
    _over_steps(axes)
    axes.set(xlabel="Simulator steps", ylabel="IQM score")
    return figure


def _profiles(comparison: Comparison, styles: Styles) -> Figure:
    figure, axes = _single_panel(comparison.background, comparison.profiles, styles)
    for method, estimate in comparison.profiles.items():
        _band(axes, THRESHOLDS, estimate, styles[method])
    axes.set(xlabel="Score τ", ylabel="Share of runs that score above τ", xlim=(0, 1), ylim=(-0.02, 1.02))
    return figure


def _tasks(background: BackgroundReport, styles: Styles) -> Figure:
    columns = min(TASK_COLUMNS, len(background.task_curves))
    rows = math.ceil(len(background.task_curves) / columns)
    figure = Figure(figsize=(max(2.8 * columns, 4.6) + 1.4, max(2.4 * rows, 3.2) + 0.4))
    for index, (task, curves) in enumerate(background.task_curves.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        for method, curve in curves.items():
            _band(axes, curve.steps, curve.returns, styles[method])
        _over_steps(axes)
        axes.set_title(f"{task}\n{_seed_range(curves.values())}")
    figure.supxlabel(f"Simulator steps on {background.name}", fontsize="medium")
    figure.supylabel("Return", fontsize="medium")
    _legend(figure, [m for m in styles if any(m in curves for curves in background.task_curves.values())], styles)
    return figure


def _seed_range(curves: Iterable[TaskCurve]) -> str:
    fewest, most = min(seeds := [curve.seeds for curve in curves]), max(seeds)
    return counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"


def _single_panel(title: str, methods: Iterable[str], styles: Styles) -> tuple[Figure, Axes]:
    methods = list(methods)
    figure = Figure(figsize=(6, max(3.6, 0.22 * len(methods) + 0.4)))
    axes = figure.subplots()
    axes.set_title(title)
    _legend(figure, methods, styles)
    return figure, axes


def _band(axes: Axes, x: Sequence[int] | np.ndarray, estimate: Estimate, style: dict[str, Any]) -> None:
    axes.fill_between(x, estimate.low, estimate.high, color=style["color"], alpha=0.15, linewidth=0)
    axes.plot(x, estimate.value, linewidth=1.8, marker="o" if len(x) == 1 else "", **style)


def _over_steps(axes: Axes) -> None:
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 4, 5, 10]))
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)


def _legend(figure: Figure, methods: list[str], styles: Styles) -> None:
    figure.legend([Line2D([], [], linewidth=2.5, **styles[m]) for m in methods], methods, loc="outside right upper")


def _export(kind: str, name: str, caption: str, figure: Figure) -> Drawing:
    def encodings() -> Iterator[bytes]:
        # Without a date in it, one input gives one PDF.
        for options in ({"format": "png", "dpi": 150}, {"format": "pdf", "metadata": {"CreationDate": None}}):
            figure.savefig(buffer := io.BytesIO(), **options)
            yield buffer.getvalue()

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name may be in any script.
        return Drawing(kind, f"{kind}-{name}", caption, *encodings())
