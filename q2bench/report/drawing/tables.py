"""The report's numbers as tables: the two CSV files, and those for a paper."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations
from operator import add
from typing import NamedTuple

import numpy as np

from q2bench.report.escaping import as_latex, as_markdown
from q2bench.report.statistics.bootstrap import AGGREGATES, Estimate
from q2bench.report.statistics.comparison import Comparison
from q2bench.report.statistics.differences import FEWEST_SEEDS
from q2bench.report.statistics.findings import Report
from q2bench.report.statistics.intervals import Intervals
from q2bench.report.statistics.verdict import seeds_needed

SUMMARY_COLUMNS = ["background", "method", "statistic", "step", *Estimate._fields, "runs"]
LETTERS_IN_A_LINE = 70
"""About what fits across the page of LaTeX's `article`."""


class Cell(NamedTuple):
    text: str
    aside: str = ""
    """An interval or a deviation, set in smaller type."""

    @classmethod
    def of(cls, estimate: Estimate, digits: str = ".3f") -> "Cell":
        value, low, high = (f"{float(number):z{digits}}".replace("-", "−") for number in estimate)
        return cls(value, "" if np.isnan(estimate.low) else f"[{low}, {high}]")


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
            r"\begin{tabular}{@{}l" + "r" * (len(self.header) - 1) + "@{}}",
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


def summary_rows(report: Report) -> Iterator[tuple]:
    for each in report.comparisons:
        for method, estimates in each.aggregates.items():
            for statistic, estimate in estimates.items():
                yield each.background, method, statistic, each.step, *map(float, estimate), each.scores[method].size


def of_comparison(report: Report, comparison: Comparison, slug: str = "") -> Iterator[Table]:
    """The aggregates come first. Methods stand by their IQM, highest first."""
    labels, baseline, methods, sample = report.labels, report.baseline, comparison.ranking, comparison.sample
    name, step, differences = f"{slug}-{comparison.step}", comparison.step, comparison.differences
    setting = f"on {comparison.background} at step {step:,} ({sample.scope})"
    scope = f"{setting}, with {comparison.intervals.label}." if sample.seeds > 1 else f"{setting}."

    def difference(x: str, y: str) -> list[Cell]:
        return [Cell.of(differences[x, y].iqm), Cell("yes" if differences[x, y].resolved else "no")]

    header = ["Method", *(aggregate.label for aggregate in AGGREGATES.values())]
    rows = [[Cell(labels[m]), *map(Cell.of, comparison.aggregates[m].values())] for m in methods]
    yield Table(f"aggregates-{name}", f"Return / 1000 {scope}", header, rows, methods)

    scope += _all_pairs(comparison)
    if chances := {m: comparison.improvements[m, baseline] for m in methods if (m, baseline) in differences}:
        header = ["Method", "Probability of improvement", "Difference in IQM", "Resolved"]
        rows = [[Cell(labels[m]), Cell.of(chance), *difference(m, baseline)] for m, chance in chances.items()]
        yield Table(f"improvement-{name}", f"Against {labels[baseline]} {scope}", header, rows, list(chances))
    if needs := {pair: seeds_needed(comparison, *pair) or "–" for pair in combinations(methods, 2)}:
        header = ["Method", "Other", "Difference in IQM", "Resolved", "Would take"]
        rows = [[Cell(labels[x]), Cell(labels[y]), *difference(x, y), Cell(needs[x, y])] for x, y in needs]
        yield Table(f"differences-{name}", f"Each pair {scope}", header, rows, [x for x, _ in needs])
    if sample.seeds >= FEWEST_SEEDS and len(methods) > 2:
        caption = f"Differences that the data cannot resolve {setting}."
        close = {m: ", ".join(labels[other] for other in comparison.unresolved_from(m)) for m in methods}
        rows = [[Cell(labels[m]), Cell(close[m] or "–")] for m in methods]
        yield Table(f"unresolved-{name}", caption, ["Method", "Cannot be told from"], rows, methods)

    caption = f"Mean return {setting}{', ± the standard deviation of the seeds' if sample.seeds > 1 else ''}."
    rows = [
        [Cell(task), *(Cell(f"{mean:z.0f}", f"± {deviation:.0f}" * (sample.seeds > 1)) for mean, deviation in found)]
        for task, *found in zip(sample.tasks, *map(comparison.on_tasks, methods), strict=True)
    ]
    yield Table(f"tasks-{name}", caption, ["Task", *(labels[method] for method in methods)], rows)


def _all_pairs(comparison: Comparison) -> str:
    if comparison.sample.seeds == 1:
        return ""
    if comparison.intervals == Intervals.PERCENTILE:
        return " What is resolved follows the corrected intervals, which hold for all pairs at once."
    pairs = len(comparison.differences) // 2
    return f" Those of the differences hold for all {pairs:,} pairs at once." if pairs > 1 else ""
