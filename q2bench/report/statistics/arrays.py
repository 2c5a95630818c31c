"""`q2bench.compare`: a report's statistics, of scores that are already in arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from q2bench.errors import InputError, suggest
from q2bench.report.statistics import bootstrap
from q2bench.report.statistics.bootstrap import MAX_RESAMPLED_SCORES, Estimate
from q2bench.report.statistics.caveats import caveats
from q2bench.report.statistics.differences import differences
from q2bench.report.statistics.intervals import Intervals

FEWEST_REPS = 100


@dataclass(frozen=True)
class Compared:
    summary: pd.DataFrame
    """`method`, `statistic`, `value`, `low` and `high`, for the four aggregates."""
    pairs: pd.DataFrame
    """`method`, `other`, `difference` (the first's IQM less the other's), `low`, `high` and `resolved`."""
    seeds_needed: pd.Series
    """For each row of `pairs` that is unresolved, about how many seeds would resolve a difference of its size."""
    notes: list[str]
    """Where the intervals may not hold."""
    intervals: Intervals


def compare(arrays: Mapping[str, ArrayLike], intervals: str = Intervals.CORRECTED, reps: int = 2000) -> Compared:
    """Compare methods as `q2bench report` does, from rliable's dict of each method's scores as [runs, tasks].

    The tasks are the same, in the same order, for every method. The numbers of runs may differ.
    """
    if intervals not in list(Intervals):
        raise InputError(
            f"intervals={intervals!r}: there is no such kind. {suggest(str(intervals), map(str, Intervals))}"
        )
    kind, tables = Intervals(intervals), _tables(arrays)
    most = MAX_RESAMPLED_SCORES // max(scores.size for scores in tables.values())
    if not FEWEST_REPS <= reps <= most:
        raise InputError(f"reps={reps}: give at least {FEWEST_REPS}, and for arrays of this size {most:,} at most.")
    names = dict(zip(tables, arrays, strict=True))
    summary = [
        (names[method], statistic, *map(float, estimate))
        for method, scores in tables.items()
        for statistic, estimate in bootstrap.aggregates(scores, reps, kind).items()
    ]
    found = differences(tables, reps, kind)
    by_pair = {(names[x], names[y]): found[x, y] for x, y in combinations(tables, 2)}
    pairs = [(*pair, *map(float, each.iqm), each.resolved) for pair, each in by_pair.items()]
    return Compared(
        pd.DataFrame(summary, columns=["method", "statistic", *Estimate._fields]),
        pd.DataFrame(pairs, columns=["method", "other", "difference", "low", "high", "resolved"]).astype(
            {"resolved": bool}
        ),
        pd.Series([each.seeds_needed for each in by_pair.values()], dtype=float, name="seeds_needed"),
        list(caveats(tables, kind)),
        kind,
    )


def _tables(arrays: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    if not isinstance(arrays, Mapping) or not arrays:
        raise InputError("give a dict of each method's scores as [runs, tasks], such as q2bench.score_arrays returns.")
    tables = {str(method): _table(method, scores) for method, scores in arrays.items()}
    if len(tables) < len(arrays):
        raise InputError(f"two of the methods {list(arrays)} have the same name. Rename one.")
    (first, shape), *others = ((method, scores.shape) for method, scores in tables.items())
    for method, other in others:
        if other[1] != shape[1]:
            raise InputError(
                f"{first} has the shape {shape} and {method} has {other}. Give [runs, tasks], on the same tasks."
            )
    return tables


def _table(method: str, scores: ArrayLike) -> np.ndarray:
    try:
        table: np.ndarray = np.ma.filled(np.ma.asarray(scores, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{method}: its scores are no table of numbers. Give every run a score on each task."
        ) from error
    if table.ndim != 2 or not table.size:
        raise InputError(
            f"{method}: its scores have the shape {table.shape}. Give [runs, tasks]: scores[:, None] for one task, "
            "or scores[..., -1] for the end of each curve."
        )
    for run, task in np.argwhere(~np.isfinite(table))[:1]:
        raise InputError(f"{method}: run {run} has {table[run, task]} on task {task}. Leave that run or that task out.")
    return np.ascontiguousarray(table)
