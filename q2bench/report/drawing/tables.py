"""The report's numbers as tables: the two CSV files, and those for a paper."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations
from operator import add
from typing import NamedTuple

import numpy as np

from q2bench.config import RunKey
from q2bench.report.drawing.charts import scope
from q2bench.report.escaping import as_latex, as_markdown
from q2bench.report.reading.curves import Curve
from q2bench.report.statistics.bootstrap import AGGREGATES, Estimate
from q2bench.report.statistics.comparison import Comparison
from q2bench.report.statistics.differences import FEWEST_SEEDS
from q2bench.report.statistics.findings import Report
from q2bench.report.statistics.intervals import Intervals
from q2bench.report.statistics.verdict import seeds_needed
from q2bench.tasks import EPISODE_STEPS

SCORE_COLUMNS = [*RunKey._fields, "step", "return"]
SUMMARY_COLUMNS = ["background", "method", "statistic", "step", *Estimate._fields, "runs"]
LETTERS_IN_A_LINE = 70
"""About what fits across the page of LaTeX's `article`."""


class Cell(NamedTuple):
    text: str
    aside: str = ""
    """An interval or a deviation, set in smaller type."""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    methods: list[str] | None = None
    """Each row's, where the rows are methods."""

    def latex(self) -> str:
        """In a wide table, each interval goes under its value."""
        is_wide = any(len(" ".join(chain(*row))) > LETTERS_IN_A_LINE for row in self.rows)

        def line(cells: list[Cell]) -> str:
            texts = [as_latex(cell.text) for cell in cells]
            asides = [rf" {{\scriptsize {as_latex(cell.aside)}}}" if cell.aside else "" for cell in cells]
            if is_wide and any(asides):
                return " & ".join(texts) + " \\\\[-2pt]\n" + " &".join(asides) + r" \\"
            return " & ".join(map(add, texts, asides)) + r" \\"

        lines = [
            f"% {as_latex(self.caption)}",
            r"% Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            r"\toprule",
            line(list(map(Cell, self.header))),
            r"\midrule",
            *map(line, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"

    def markdown(self) -> str:
        rows = [
            list(map(as_markdown, self.header)),
            ["---", *["---:"] * (len(self.header) - 1)],
            *([f"{as_markdown(cell.text)} {cell.aside}".strip() for cell in row] for row in self.rows),
        ]
        return "\n".join([as_markdown(self.caption), "", *(f"| {' | '.join(row)} |" for row in rows)]) + "\n"


def score_rows(curves: list[Curve]) -> Iterator[tuple]:
    """Every evaluation of every run, whether or not a statistic uses it."""
    for curve in curves:
        for step, value in zip(curve.steps.tolist(), curve.returns.tolist(), strict=True):
            yield (*curve.key, step, value)


def summary_rows(report: Report) -> Iterator[tuple]:
    for comparison in report.comparisons:
        for method, estimates in comparison.aggregates.items():
            for statistic, estimate in estimates.items():
                yield (
                    comparison.background,
                    method,
                    statistic,
                    comparison.step,
                    *map(float, estimate),
                    comparison.runs,
                )


def aggregates(report: Report, comparison: Comparison, slug: str = "") -> Table:
    """Highest IQM first."""
    methods = comparison.ranking
    return Table(
        f"aggregates-{slug}-{comparison.step}",
        f"Return / 1000 {_setting(comparison)}{_intervals(comparison)}.",
        ["Method", *(aggregate.label for aggregate in AGGREGATES.values())],
        [[Cell(report.labels[m]), *map(_cell, comparison.aggregates[m].values())] for m in methods],
        methods,
    )


def of_comparison(report: Report, comparison: Comparison, slug: str) -> Iterator[Table]:
    yield aggregates(report, comparison, slug)
    name, labels, baseline = f"{slug}-{comparison.step}", report.labels, report.baseline
    if rivals := [method for method in comparison.ranking if (method, baseline) in comparison.improvements]:
        yield Table(
            f"improvement-{name}",
            f"Against {labels[baseline]} {_setting(comparison)}{_intervals(comparison)}.{_all_pairs(comparison)}",
            ["Method", "Probability of improvement", "Difference in IQM", "Resolved"],
            [
                [Cell(labels[m]), _cell(comparison.improvements[m, baseline]), *_difference(comparison, m, baseline)]
                for m in rivals
            ],
            rivals,
        )
    if pairs := list(combinations(comparison.ranking, 2)):
        yield Table(
            f"differences-{name}",
            f"Each pair {_setting(comparison)}{_intervals(comparison)}.{_all_pairs(comparison)}",
            ["Method", "Other", "Difference in IQM", "Resolved", "Would take"],
            [
                [
                    Cell(labels[x]),
                    Cell(labels[y]),
                    *_difference(comparison, x, y),
                    Cell(seeds_needed(comparison, x, y) or "–"),
                ]
                for x, y in pairs
            ],
            [x for x, _ in pairs],
        )
    sample = comparison.sample
    if sample.seeds >= FEWEST_SEEDS and len(methods := comparison.ranking) > 2:
        close = {method: ", ".join(labels[other] for other in comparison.unresolved_from(method)) for method in methods}
        yield Table(
            f"unresolved-{name}",
            f"Differences that the data cannot resolve {_setting(comparison)}.",
            ["Method", "Cannot be told from"],
            [[Cell(labels[method]), Cell(close[method] or "–")] for method in methods],
            methods,
        )
    returns = [comparison.scores(method) * EPISODE_STEPS for method in comparison.ranking]
    yield Table(
        f"tasks-{name}",
        f"Mean return {_setting(comparison)}{', ± the standard deviation of the seeds' if sample.seeds > 1 else ''}.",
        ["Task", *(labels[method] for method in comparison.ranking)],
        [[Cell(task), *(_mean(each[:, index]) for each in returns)] for index, task in enumerate(sample.tasks)],
    )


def _setting(comparison: Comparison) -> str:
    return f"on {comparison.background} at step {comparison.step:,} ({scope(comparison.sample)})"


def _intervals(comparison: Comparison) -> str:
    return f", with {comparison.intervals.label}" if comparison.sample.seeds > 1 else ""


def _all_pairs(comparison: Comparison) -> str:
    if comparison.sample.seeds == 1:
        return ""
    if comparison.intervals == Intervals.PERCENTILE:
        return " What is resolved follows the corrected intervals, which hold for all pairs at once."
    pairs = len(comparison.differences) // 2
    return f" Those of the differences hold for all {pairs:,} pairs at once." if pairs > 1 else ""


def _difference(comparison: Comparison, x: str, y: str) -> list[Cell]:
    difference = comparison.differences[x, y]
    return [_cell(difference.iqm), Cell("yes" if difference.resolved else "no")]


def _cell(estimate: Estimate) -> Cell:
    value, low, high = (f"{float(number):z.3f}".replace("-", "−") for number in estimate)
    return Cell(value, "" if np.isnan(estimate.low) else f"[{low}, {high}]")


def _mean(returns: np.ndarray) -> Cell:
    return Cell(f"{returns.mean():z.0f}", f"± {returns.std(ddof=1):.0f}" if len(returns) > 1 else "")
