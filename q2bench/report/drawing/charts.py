"""What each figure shows. The PDF, the PNG, the CSV and the page's interactive copy are all made from one chart."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from q2bench.names import counted, fold
from q2bench.report.escaping import as_csv
from q2bench.report.reading.curves import is_further
from q2bench.report.statistics import diagnostics
from q2bench.report.statistics.bootstrap import AGGREGATES, Estimate
from q2bench.report.statistics.comparison import Band, Comparison, Sample
from q2bench.report.statistics.findings import BackgroundReport, Report

STEPS = "Simulator steps"
# The paper sets each of its two ablations against the method that it was derived from.
PAPER_ABLATIONS = {"q2-a", "mico-sa"}
PAPER_FAMILY = PAPER_ABLATIONS | {"q2", "mico"}


@dataclass(frozen=True)
class Panel:
    """Holds curves or single estimates, by method."""

    title: str
    x: str
    y: str = ""
    bands: Mapping[str, Band] = field(default_factory=dict)
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    reference: float | None = None
    """A value to mark with a line."""
    log: bool = False
    bold: Collection[str] = ()
    """In a matrix, the methods whose difference from this column's is resolved."""


@dataclass(frozen=True)
class Chart:
    name: str
    form: Literal["curves", "intervals", "matrix"]
    """In a matrix, each panel is a column, and its title is a method."""
    caption: str
    panels: list[Panel]

    @property
    def methods(self) -> list[str]:
        if self.form == "matrix":
            return [panel.title for panel in self.panels]
        return list(dict.fromkeys(method for panel in self.panels for method in (*panel.bands, *panel.estimates)))

    def csv(self) -> bytes:
        if self.form == "curves":
            points = (
                (panel.title, panel.x, method, *point)
                for panel in self.panels
                for method, (x, y) in panel.bands.items()
                for point in zip(np.asarray(x).tolist(), *(each.tolist() for each in y), strict=True)
            )
            return as_csv(["panel", "x_label", "method", "x", *Estimate._fields], points)
        rows = ((p.title, p.x, m, *map(float, estimate)) for p in self.panels for m, estimate in p.estimates.items())
        return as_csv(["panel", "x_label", "method", *Estimate._fields], rows)

    def for_page(self, index_of: Mapping[str, int]) -> dict[str, Any]:
        """As JSON, with methods by their index and numbers cut to what a screen shows."""

        def short(values: Any) -> list[float | None]:
            return [None if np.isnan(v) else float(f"{v:.5g}") for v in np.atleast_1d(values).tolist()]

        def series(method: str, x: Any, estimate: Estimate) -> dict[str, Any]:
            numbers = dict(zip(Estimate._fields, map(short, estimate), strict=True))
            return {"method": index_of[method], "x": np.round(x, 6).tolist(), **numbers}

        panels = [
            {
                **{name: getattr(panel, name) for name in ("title", "x", "y", "reference", "log")},
                "bold": [index_of[method] for method in panel.bold],
                "series": [series(method, *band) for method, band in panel.bands.items()]
                + [series(method, [], estimate) for method, estimate in panel.estimates.items()],
            }
            for panel in self.panels
        ]
        return {"form": self.form, "methods": [index_of[method] for method in self.methods], "panels": panels}


def scope(sample: Sample) -> str:
    return f"{counted(len(sample.tasks), 'task')} × {counted(sample.seeds, 'seed')}"


def of_comparison(report: Report, comparison: Comparison, slug: str) -> Iterator[Chart]:
    """`slug` stands for the background in file names."""
    name, background, ranking = f"{slug}-{comparison.step}", comparison.background, comparison.ranking
    at = f"on {background} at step {comparison.step:,}"

    def intervals(kind: str, caption: str, *panels: Panel) -> Chart:
        ranked = [replace(p, estimates={m: p.estimates[m] for m in ranking if m in p.estimates}) for p in panels]
        return Chart(f"{kind}-{name}", "intervals", caption, ranked)

    aggregates = {
        statistic: Panel(
            aggregate.label + (" (lower is better)" if statistic == "optimality_gap" else ""),
            "Score",
            estimates={method: found[statistic] for method, found in comparison.aggregates.items()},
        )
        for statistic, aggregate in AGGREGATES.items()
    }
    yield intervals("aggregates", f"Aggregate scores {at}.", *aggregates.values())
    if any(len(band.x) > 1 for band in comparison.iqm_curves.values()):
        yield Chart(f"iqm-{name}", "curves", f"IQM over training on {background}.", [_iqm(comparison, ranking)])
    caption = f"Performance profiles {at}: higher is better."
    yield Chart(f"profile-{name}", "curves", caption, [_profiles(comparison, ranking)])

    if over_baseline := {x: e for (x, y), e in comparison.improvements.items() if y == report.baseline}:
        baseline = report.labels[report.baseline]
        panel = Panel(background, f"Probability of improvement over {baseline}", estimates=over_baseline, reference=0.5)
        yield intervals("improvement", f"The probability that a run beats one of {baseline}, {at}.", panel)
    if drop := report.drop_to(comparison):
        panel = Panel(background, f"Drop in IQM from {drop.reference}", estimates=drop.by_method, reference=0)
        caption = f"IQM on {drop.reference} less IQM {at}, over the {scope(drop.sample)} that they share."
        yield intervals("drop", caption, panel)
    if is_further(background):
        return

    gap = replace(aggregates["optimality_gap"], title=background, x="Optimality gap (lower is better)")
    yield intervals("optimality-gap", f"The mean shortfall from a score of 1, {at}.", gap)
    if hours := diagnostics.hours(comparison, report.suite.records, report.reps):
        caption = f"A run's mean wall time to step {comparison.step:,}, with its evaluations, on its own machine."
        unit, factor = ("hours", 1) if any(each.value > 1 for each in hours.values()) else ("minutes", 60)
        times = {method: Estimate(*np.multiply(each, factor)) for method, each in hours.items()}
        yield intervals("wall-time", caption, Panel(background, f"Wall time ({unit})", estimates=times, reference=0))
    if len(ranking) > 2:
        pairs = comparison.improvements
        over = "Probability of improvement over the panel's method"
        resolved = {y: [x for x in ranking if x != y and comparison.differences[x, y].resolved] for y in ranking}
        columns = [
            Panel(y, over, estimates={x: pairs[x, y] for x in ranking if x != y}, bold=resolved[y]) for y in ranking
        ]
        caption = f"The probability that the row's method beats the column's, {at}."
        caption += " Bold: their difference in IQM is resolved." if any(resolved.values()) else ""
        yield Chart(f"pairs-{name}", "matrix", caption, columns)
    for number, family in enumerate(_families(report, ranking), 1):
        panels = [_iqm(comparison, family), _profiles(comparison, family)]
        yield Chart(f"ablation-{number}-{name}", "curves", f"Variants against each other, {at}.", panels)


def of_background(report: Report, background: BackgroundReport, slug: str) -> Iterator[Chart]:
    if not background.task_curves:
        return
    methods = [m for m in report.labels if any(m in curves for curves in background.task_curves.values())]
    caption = f"Mean return on each task, on {background.name}. A curve that ends early has no run that went further."
    if any(len(curve.returns.x) > 1 for curves in background.task_curves.values() for curve in curves.values()):
        yield Chart(f"tasks-{slug}", "curves", caption, _tasks(background, methods))
    if is_further(background.name):
        return
    for number, family in enumerate(_families(report, methods), 1):
        caption = f"Variants against each other on each task, on {background.name}."
        yield Chart(f"ablation-{number}-tasks-{slug}", "curves", caption, _tasks(background, family))

    def spreads(scalar: str, share: float, task: str | None = None) -> dict[str, Band]:
        runs = defaultdict(list)
        for key, logged in report.scalars.get(scalar, {}).items():
            if key.background == background.name and task in (None, key.task):
                runs[key.method].append(logged)
        bands = {method: diagnostics.spread(found, report.steps[-1], share) for method, found in runs.items()}
        return {method: band for method, band in bands.items() if band}

    ratio = diagnostics.SCALARS[diagnostics.BOUND]
    by_task = {task: spreads(diagnostics.BOUND, 1, task) for task in background.task_curves}
    if panels := [Panel(task, STEPS, ratio, bands, reference=1, log=True) for task, bands in by_task.items() if bands]:
        caption = (
            f"The learned distance as a share of its theoretical bound, on {background.name}: the median and the "
            "range of the seeds. Above 1, the estimate has run away."
        )
        yield Chart(f"bound-{slug}", "curves", caption, panels)
    by_scalar = {name: spreads(name, 0.5) for name in diagnostics.SCALARS if name != diagnostics.BOUND}
    if panels := [
        Panel(diagnostics.SCALARS[name], STEPS, bands=bands, log=name in ("critic_loss", "alpha"))
        for name, bands in by_scalar.items()
        if bands
    ]:
        caption = (
            f"Training on {background.name}: the median and the middle half of all runs that have come to each step. "
            "A latent deviation near 0 is a collapsed representation."
        )
        yield Chart(f"training-{slug}", "curves", caption, panels)


def _iqm(comparison: Comparison, methods: Iterable[str]) -> Panel:
    return Panel(comparison.background, STEPS, "IQM score", {m: comparison.iqm_curves[m] for m in methods})


def _profiles(comparison: Comparison, methods: Iterable[str]) -> Panel:
    bands = {method: comparison.profiles[method] for method in methods}
    return Panel(comparison.background, "Score τ", "Share of runs above τ", bands)


def _tasks(background: BackgroundReport, methods: list[str]) -> list[Panel]:
    panels = []
    for task, curves in background.task_curves.items():
        if shown := {method: curves[method] for method in methods if method in curves}:
            fewest, most = min(seeds := [curve.seeds for curve in shown.values()]), max(seeds)
            count = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
            panels.append(Panel(f"{task} ({count})", STEPS, "Return", {m: c.returns for m, c in shown.items()}))
    return panels


def _families(report: Report, present: list[str]) -> list[list[str]]:
    """The paper's ablations, and each set of variants of one method, where it is not all that there is."""
    uses = {method: fold(method) for method in report.labels if method in present}
    uses |= {key.method: record.config["use"] for key, record in report.suite.records.items() if key.method in uses}
    families = [[method for method, own in uses.items() if own == use] for use in dict.fromkeys(uses.values())]
    if PAPER_ABLATIONS & set(map(fold, uses)):
        families.insert(0, [method for method in uses if fold(method) in PAPER_FAMILY])
    return [family for family in families if 1 < len(family) < len(present)]
