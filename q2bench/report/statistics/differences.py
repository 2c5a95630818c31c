"""Which differences in IQM are resolved: the one rule behind every verdict, table and bold figure.

The intervals hold for all pairs at once (Bonferroni). Each is Welch's, from the two methods' bootstrap standard errors.
A few lucky seeds can hide that a method sometimes fails, and so make its error look small. An interval is therefore no
narrower than the mean variance of all methods makes it, unless the ranks of the two methods' runs alone rule out luck.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from q2bench.report.statistics import bootstrap
from q2bench.report.statistics.bootstrap import Estimate
from q2bench.report.statistics.intervals import Intervals

FEWEST_SEEDS = 3
# Of the 5%, what is left over allows for standard errors that are too small, as they can be where runs fail.
INTERVALS_ERROR_RATE, RANKS_ERROR_RATE = 0.025, 0.002
POWER = 0.8
SEED_COUNTS = np.array([*range(FEWEST_SEEDS, 11), 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200, 300, 500])


class Difference(NamedTuple):
    iqm: Estimate
    resolved: bool
    seeds_needed: float
    """To resolve a true difference of this size, with the chance POWER. Infinite if none of SEED_COUNTS would do, and
    NaN if it is resolved already, or if one seed gives no spread to go by."""

    def reversed(self) -> "Difference":
        return self._replace(iqm=self.iqm.subtracted_from(0))


class Spread(NamedTuple):
    """Of an IQM, or of a sum of them. Each array is for the seeds that there are, then for each of SEED_COUNTS."""

    variance: np.ndarray
    freedom: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, reps: int) -> "Spread":
        runs, seeds = len(scores), _seeds(scores)
        freedom = bootstrap.degrees_of_freedom(bootstrap.winsorised(scores))
        # The least variance keeps equal runs from dividing by zero, and rounding errors from being resolved.
        variance = max(bootstrap.iqm_variance(scores, reps), 1e-24)
        return cls(variance * runs / seeds, freedom * (seeds - 1) / (runs - 1))

    @classmethod
    def sum(cls, *spreads: "Spread") -> "Spread":
        variances, freedoms = np.swapaxes(np.array(spreads), 0, 1)
        return cls(variances.sum(0), variances.sum(0) ** 2 / (variances**2 / freedoms).sum(0))

    def margin(self, pairs: int) -> np.ndarray:
        return stdtrit(self.freedom, 1 - INTERVALS_ERROR_RATE / pairs / 2) * np.sqrt(self.variance)


def differences(
    tables: Mapping[str, np.ndarray], reps: int, intervals: Intervals, only: str | None = None
) -> dict[tuple[str, str], Difference]:
    """For each ordered pair of methods. Percentile intervals are shown in place of the rule's, and decide nothing.

    With `only`, the pairs without that method are left out, though the intervals still allow for them.
    """
    pairs = list(combinations(sorted(tables), 2))
    spreads = {method: Spread.of(tables[method], reps) for method in sorted(tables) if len(tables[method]) > 1}
    iqms, found = {method: bootstrap.iqm(scores) for method, scores in tables.items()}, {}
    pooled = _pooled_margin(list(spreads.values()), len(pairs))
    for x, y in (pair for pair in pairs if only in (None, *pair)):
        value = iqms[x] - iqms[y]
        if x in spreads and y in spreads:
            spread = Spread.sum(spreads[x], spreads[y])
            may_be_luck = _ranks_allow_luck(tables[x], tables[y], len(pairs))
            margin = np.maximum(spread.margin(len(pairs)), pooled * may_be_luck)
            difference = _judged(value, margin, spread, min(len(tables[x]), len(tables[y])))
            least, most = bootstrap.score_range(np.vstack([tables[x], tables[y]]), best=1)
            difference = difference._replace(iqm=difference.iqm.within(least - most, most - least))
        else:
            difference = Difference(Estimate(value, value * np.nan, value * np.nan), False, np.nan)
        if intervals == Intervals.PERCENTILE:
            difference = difference._replace(iqm=bootstrap.iqm_difference(tables[x], tables[y], reps))
        found[x, y], found[y, x] = difference, difference.reversed()
    return found


def _judged(value: np.ndarray, margin: np.ndarray, spread: Spread, seeds: int) -> Difference:
    estimate = Estimate(value, value - margin[0], value + margin[0])
    if abs(value) > margin[0] and seeds >= FEWEST_SEEDS:
        return Difference(estimate, True, np.nan)
    would_do = abs(value) > margin + ndtri(POWER) * np.sqrt(spread.variance)
    return Difference(estimate, False, float(min(SEED_COUNTS[would_do[1:] & (seeds < SEED_COUNTS)], default=np.inf)))


def _pooled_margin(spreads: list[Spread], pairs: int) -> np.ndarray | float:
    """For two methods of the mean variance."""
    if len(spreads) < 2:
        return 0.0
    variance, freedom = Spread.sum(*spreads)
    return Spread(2 * variance / len(spreads), freedom).margin(pairs)


def _ranks_allow_luck(x: np.ndarray, y: np.ndarray, pairs: int) -> np.ndarray:
    """Van Elteren's rank-sum test, whose variance among equal methods does not depend on how their runs spread."""
    tasks = zip(x.T, np.sort(y.T), strict=True)
    beaten = sum(theirs.searchsorted(ours).sum() + theirs.searchsorted(ours, "right").sum() for ours, theirs in tasks)
    wins = beaten / (2 * x.size * len(y))  # A tie counts half.
    m, n = _seeds(x), _seeds(y)
    deviation = np.sqrt((m + n + 1) / (12 * m * n * x.shape[1]))
    return abs(wins - 0.5) <= ndtri(1 - RANKS_ERROR_RATE / pairs / 2) * deviation


def _seeds(scores: np.ndarray) -> np.ndarray:
    return np.append(len(scores), SEED_COUNTS)
