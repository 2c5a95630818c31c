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

Batched = Callable[[np.ndarray], np.ndarray]
"""A statistic of [..., runs, tasks] that keeps the leading axes."""


class Estimate(NamedTuple):
    """Scalars or arrays of one shape. The interval is NaN where a single run leaves nothing to resample."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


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
    return along(mean, scores > thresholds[:, None, None], reps)


def along(statistic: Batched, tables: np.ndarray, reps: int) -> Estimate:
    """A statistic of each table in [points, runs, tasks], with a pointwise interval."""
    return Estimate(*np.array([bootstrap(statistic, table, reps) for table in tables]).T)


def bootstrap(statistic: Batched, scores: np.ndarray, reps: int) -> Estimate:
    """The percentile interval, with runs resampled within each task."""
    runs, tasks = scores.shape
    if runs == 1:
        return Estimate(statistic(scores), np.array(np.nan), np.array(np.nan))
    resampled = statistic(scores.ravel()[_resamples(runs, tasks, reps)])
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(statistic(scores), low, high)


@lru_cache(maxsize=4)
def _resamples(runs: int, tasks: int, reps: int) -> np.ndarray:
    """Flat indices [reps, runs, tasks]. They depend on the shape alone, so one input always gives one interval."""
    return np.random.default_rng(BOOTSTRAP_SEED).integers(runs, size=(reps, runs, tasks)) * tasks + np.arange(tasks)
