"""Charts drawn for print."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator, StrMethodFormatter

from q2bench.report.drawing.charts import STEPS, Chart, Panel
from q2bench.report.drawing.styles import Style

RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Venues refuse Type 3 fonts.
    "text.parse_math": False,
}
DPI = 150
LABEL_WIDTH, TITLE_WIDTH = 28, 40
INCHES_A_LETTER, INCHES_A_ROW = 0.075, 0.2

Styles = Mapping[str, Style]


def draw(chart: Chart, styles: Styles) -> dict[str, bytes]:
    """The figure's files, by suffix."""
    shown = {m: style._replace(label=wrapped(style.label)) for m, style in styles.items() if m in chart.methods}
    with drawing():
        return exported({"curves": _curves, "intervals": _intervals, "matrix": _matrix}[chart.form](chart, shown))


@contextmanager
def drawing() -> Iterator[None]:
    """One look whatever the user's matplotlibrc says, which might turn labels into TeX."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(RC)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name may be in any script.
        yield


def exported(figure: Figure) -> dict[str, bytes]:
    # Laid out once for both files. Without a date in it, one input gives one PDF.
    figure.set_dpi(DPI)
    figure.set_layout_engine("constrained")
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    files = {}
    for suffix, metadata in (("png", None), ("pdf", {"CreationDate": None})):
        figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=DPI, metadata=metadata)
        files[suffix] = buffer.getvalue()
    return files


def wrapped(text: str, width: int = LABEL_WIDTH) -> str:
    return textwrap.fill(text, width, max_lines=4, placeholder="…")


def _room_for(styles: Styles) -> tuple[float, float]:
    """The inches that a column of these labels takes, across and down."""
    lines = [line for style in styles.values() for line in style.label.splitlines()]
    return INCHES_A_LETTER * max(map(len, lines)), INCHES_A_ROW * len(lines)


def _curves(chart: Chart, styles: Styles) -> Figure:
    count = len(chart.panels)
    rows = math.ceil(count / (4 if count <= 24 else 8))
    columns = math.ceil(count / rows)
    (width, height), (across, down) = (3.8, 3.0) if count <= 2 else (2.8, 2.1), _room_for(styles)
    height = max(height * rows, down + 0.3)
    figure = Figure(figsize=(max(width * columns, 1.1 * height) + across + 0.8, height))
    for index, panel in enumerate(chart.panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        _plot_bands(axes, panel, styles)
        if index + columns >= count:
            axes.set_xlabel(panel.x)
        if index % columns == 0 or panel.y != chart.panels[0].y:
            axes.set_ylabel(panel.y)
    lines = [Line2D([], [], linewidth=2, **_stroke(style)) for style in styles.values()]
    figure.legend(lines, [style.label for style in styles.values()], loc="outside right upper", handlelength=2.6)
    return figure


def _plot_bands(axes: Axes, panel: Panel, styles: Styles) -> None:
    opacity = min(0.18, 1 / len(panel.bands))
    for method, (x, y) in panel.bands.items():
        style = styles[method]
        if len(x) > 1:
            axes.fill_between(x, y.low, y.high, color=style.colour, alpha=opacity, linewidth=0)
            axes.plot(x, y.value, linewidth=1.5, **_stroke(style))
        else:
            axes.vlines(x, y.low, y.high, color=style.colour, alpha=0.4, clip_on=False)
            axes.plot(x, y.value, "o", color=style.colour, markersize=4, clip_on=False)
    if panel.reference is not None:
        axes.axhline(panel.reference, color="black", linewidth=0.8, linestyle="--")
    axes.set_title(wrapped(panel.title, TITLE_WIDTH), y=1)
    if panel.log and any((y.value > 0).any() for _, y in panel.bands.values()):
        axes.set_yscale("log", nonpositive="mask")
        low, high = axes.get_ylim()
        axes.set_ylim(10.0 ** math.floor(math.log10(low)), 10.0 ** math.ceil(math.log10(high)))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        if all((y.value >= 0).all() for _, y in panel.bands.values()):
            axes.set_ylim(bottom=0)
    axes.set_xlim(0, max(1, *(x[-1] for x, _ in panel.bands.values())))
    if panel.x == STEPS:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 4, 5, 10]))


def _intervals(chart: Chart, styles: Styles) -> Figure:
    methods, (across, down) = chart.methods, _room_for(styles)
    count = len(chart.panels)
    figure = Figure(figsize=((3.6 if count == 1 else 2.2 * count) + across + 0.3, 0.9 + 1.15 * down))
    panels = figure.subplots(1, count, squeeze=False)[0]
    for axes, panel in zip(panels, chart.panels, strict=True):
        rows = [methods.index(method) for method in panel.estimates]
        colours = [styles[method].colour for method in panel.estimates]
        value, low, high = np.array(list(panel.estimates.values())).T
        axes.hlines(rows, low, high, colors=colours, linewidth=8, alpha=0.4)
        axes.scatter(value, rows, c=colours, s=22, zorder=3)
        if panel.reference is not None:
            axes.axvline(panel.reference, color="black", linewidth=0.8, linestyle="--")
        axes.set_title(wrapped(panel.title, TITLE_WIDTH + 12), y=1)
        axes.set(xlabel=wrapped(panel.x, 2 * LABEL_WIDTH), yticks=[], ylim=(len(methods) - 0.4, -0.6))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.margins(x=0.08)
        axes.grid(False, axis="y")
        axes.tick_params(axis="y", length=0)
    panels[0].set_yticks(range(len(methods)), [styles[method].label for method in methods])
    return figure


def _matrix(chart: Chart, styles: Styles) -> Figure:
    methods, (across, _) = chart.methods, _room_for(styles)
    count = len(methods)
    figure = Figure(figsize=(0.42 * count + across + 0.9, 0.34 * count + 0.75 * across + 0.8))
    axes = figure.subplots()
    values = np.full((count, count), np.nan)
    for column, panel in enumerate(chart.panels):
        for method, (value, _, _) in panel.estimates.items():
            values[row := methods.index(method), column] = value
            weight = "bold" if method in panel.bold else "normal"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=8, weight=weight, in_layout=False)
    # The ends of the scale are left unused: black type must stay legible.
    axes.pcolormesh(range(count), range(count), values, cmap="RdBu", vmin=-0.45, vmax=1.45, edgecolors="white")
    labels = [styles[method].label for method in methods]
    axes.set_xticks(range(count), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(count), labels)
    axes.set_title("P(row beats column)", y=1)
    axes.invert_yaxis()
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def _stroke(style: Style) -> dict[str, Any]:
    return {"color": style.colour, "linestyle": (0, style.dashes) if style.dashes else "-"}
