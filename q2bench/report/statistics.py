"""Aggregate scores with stratified bootstrap intervals (Agarwal et al., NeurIPS 2021).

A table of scores is [runs, tasks]. rliable gives each aggregate's value. Its bootstrap is a Python loop that draws
from NumPy's global state, so the intervals come from the same statistics taken over all resamples at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rliable import metrics

CONFIDENCE = 0.95
BOOTSTRAP_SEED = 0
FEW_SEEDS = 5
"""With fewer, the intervals are far too narrow: benchmarks/interval_coverage.py measures by how much."""

Batched = Callable[[np.ndarray], np.ndarray]
"""A statistic of [..., runs, tasks] that keeps the leading axes."""


class Estimate(NamedTuple):
    """Scalars or arrays of one shape. The interval is NaN where a single run leaves nothing to resample."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def subtracted_from(self, number: float) -> "Estimate":
        return Estimate(number - self.value, number - self.high, number - self.low)


def iqm(scores: np.ndarray) -> np.ndarray:
    pooled = np.sort(scores.reshape(*scores.shape[:-2], -1))
    quarter = pooled.shape[-1] // 4
    return pooled[..., quarter : pooled.shape[-1] - quarter].mean(-1)


def mean(scores: np.ndarray) -> np.ndarray:
    return scores.mean((-2, -1))


def median(scores: np.ndarray) -> np.ndarray:
    """The median over tasks of each task's mean."""
    return np.median(scores.mean(-2), axis=-1)


def optimality_gap(scores: np.ndarray) -> np.ndarray:
    return 1 - np.minimum(scores, 1).mean((-2, -1))


@dataclass(frozen=True)
class Aggregate:
    label: str
    definition: Callable[[np.ndarray], float]
    batched: Batched


AGGREGATES = {
    "iqm": Aggregate("IQM", metrics.aggregate_iqm, iqm),
    "mean": Aggregate("Mean", metrics.aggregate_mean, mean),
    "median": Aggregate("Median", metrics.aggregate_median, median),
    "optimality_gap": Aggregate("Optimality gap", metrics.aggregate_optimality_gap, optimality_gap),
}


def aggregates(scores: np.ndarray, reps: int) -> dict[str, Estimate]:
    return {
        name: bootstrap(aggregate.batched, scores, reps)._replace(value=np.asarray(aggregate.definition(scores)))
        for name, aggregate in AGGREGATES.items()
    }


def profile(scores: np.ndarray, thresholds: np.ndarray, reps: int) -> Estimate:
    """The share of runs that score above each threshold."""
    return means(scores > thresholds[:, None, None], reps)


def means(tables: np.ndarray, reps: int) -> Estimate:
    """`along(mean, ...)` as one matrix product: a resample's mean weighs each run by how often it was drawn."""
    points, runs, tasks = tables.shape
    if runs == 1:
        return _without_interval(mean(tables))
    resampled = _draws(runs, tasks, reps, 0).reshape(reps, -1) @ tables.reshape(points, -1).T / (runs * tasks)
    return _with_interval(mean(tables), resampled)


def along(statistic: Batched, tables: np.ndarray, reps: int) -> Estimate:
    """A statistic of each table in [points, runs, tasks], with a pointwise interval."""
    return Estimate(*np.array([bootstrap(statistic, table, reps) for table in tables]).T)


def bootstrap(statistic: Batched, scores: np.ndarray, reps: int) -> Estimate:
    """The percentile interval, with runs resampled within each task."""
    if len(scores) == 1:
        return _without_interval(statistic(scores))
    return _with_interval(statistic(scores), statistic(_resampled(scores, reps, 0)))


def iqm_difference(x: np.ndarray, y: np.ndarray, reps: int, paired: bool = False) -> Estimate:
    """IQM(x) − IQM(y). The tables are resampled independently, unless they are two scorings of the same runs."""
    if len(x) == 1:
        return _without_interval(iqm(x) - iqm(y))
    return _with_interval(iqm(x) - iqm(y), iqm(_resampled(x, reps, 0)) - iqm(_resampled(y, reps, 0 if paired else 1)))


def improvement(x: np.ndarray, y: np.ndarray, reps: int) -> Estimate:
    """The probability that a run of x beats a run of y on a random task. A tie counts half."""
    runs, tasks = x.shape
    wins = (np.sign(x.T[:, :, None] - y.T[:, None, :]) + 1) / 2  # [tasks, runs of x, runs of y]
    if runs == 1:
        return _without_interval(wins.mean())
    of_x, of_y = (_draws(runs, tasks, reps, stream).transpose(2, 0, 1) for stream in (0, 1))
    return _with_interval(wins.mean(), (of_x @ wins * of_y).sum((0, 2)) / wins.size)


def _with_interval(value: np.ndarray, resampled: np.ndarray) -> Estimate:
    return Estimate(value, *np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0))


def _without_interval(value: np.ndarray) -> Estimate:
    return Estimate(value, value * np.nan, value * np.nan)


def _resampled(scores: np.ndarray, reps: int, stream: int) -> np.ndarray:
    return scores.ravel()[_resamples(*scores.shape, reps, stream)]


@lru_cache(maxsize=4)
def _resamples(runs: int, tasks: int, reps: int, stream: int) -> np.ndarray:
    """Flat indices [reps, runs, tasks]. They depend on the shape alone, so one input always gives one interval."""
    drawn = np.random.default_rng([BOOTSTRAP_SEED, stream]).integers(runs, size=(reps, runs, tasks))
    return drawn * tasks + np.arange(tasks)


@lru_cache(maxsize=4)
def _draws(runs: int, tasks: int, reps: int, stream: int) -> np.ndarray:
    """How often each of those resamples holds each run, as [reps, runs, tasks]."""
    size = runs * tasks
    flat = _resamples(runs, tasks, reps, stream).reshape(reps, size) + size * np.arange(reps)[:, None]
    return np.bincount(flat.ravel(), minlength=reps * size).reshape(reps, runs, tasks).astype(float)
