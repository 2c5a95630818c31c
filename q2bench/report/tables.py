"""The report's numbers as tables."""

import numpy as np
import pandas as pd

from q2bench.config import RunKey
from q2bench.names import counted
from q2bench.report.analysis import Report
from q2bench.report.comparison import Comparison
from q2bench.report.statistics import AGGREGATES, Estimate

HEADER = ["Method", *(aggregate.label for aggregate in AGGREGATES.values())]


def scores_table(report: Report) -> pd.DataFrame:
    """Every evaluation of every run, whether or not a statistic uses it."""
    rows = [
        (*curve.key, step, value)
        for curve in sorted(report.curves, key=lambda curve: curve.key)
        for step, value in zip(curve.steps, curve.returns, strict=True)
    ]
    return pd.DataFrame(rows, columns=[*RunKey._fields, "step", "return"])


def summary_table(report: Report) -> pd.DataFrame:
    rows = [
        (comparison.background, method, statistic, comparison.step, *map(float, estimate), comparison.runs)
        for comparison in report.comparisons
        for method, estimates in comparison.aggregates.items()
        for statistic, estimate in estimates.items()
    ]
    return pd.DataFrame(rows, columns=["background", "method", "statistic", "step", "value", "low", "high", "runs"])


def ranked(comparison: Comparison) -> dict[str, list[tuple[str, str]]]:
    """Each method's aggregates as text, a value and its interval for each, highest IQM first."""
    order = sorted(comparison.aggregates.items(), key=lambda item: -item[1]["iqm"].value)
    return {method: [_as_text(estimate) for estimate in estimates.values()] for method, estimates in order}


def scope(comparison: Comparison) -> str:
    return f"{counted(len(comparison.sample.tasks), 'task')} × {counted(comparison.sample.seeds, 'seed')}"


def _as_text(estimate: Estimate) -> tuple[str, str]:
    return f"{estimate.value:.3f}", "" if np.isnan(estimate.low) else f"[{estimate.low:.3f}, {estimate.high:.3f}]"
