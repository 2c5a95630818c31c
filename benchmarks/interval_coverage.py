"""How often a report's 95% intervals hold the truth, and how often it tells equal methods apart, in simulations.

python benchmarks/interval_coverage.py [EXPERIMENTS]
"""

import sys
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from q2bench.report.statistics import bootstrap
from q2bench.report.statistics.bootstrap import AGGREGATES
from q2bench.report.statistics.differences import differences
from q2bench.report.statistics.intervals import Intervals

SEEDS = (3, 5, 10)
METHODS = (2, 5, 10)
REPS = 2000
TASK_MEANS = {1: np.array([0.6]), 2: np.array([0.2, 0.9]), 8: np.linspace(0.2, 0.9, 8)}
DEVIATION, ADVANTAGE = 0.1, 0.05
FAILURE_RATES = (0, 0.2, 0.4)
RUNS_FOR_THE_TRUTH = 200_000


class World(NamedTuple):
    failure_rate: float
    tasks: int
    seeds: int

    def scores(self, rng: np.random.Generator, advantage: float = 0) -> np.ndarray:
        """Gaussian around each task's mean, but for the seeds that never learn."""
        shape = self.seeds, self.tasks
        learned = rng.normal(TASK_MEANS[self.tasks] + advantage, DEVIATION, shape).clip(0, 1)
        return np.where(rng.random(shape) < self.failure_rate, rng.uniform(0, 0.05, shape), learned)


def coverage(world: World, intervals: Intervals, experiments: int, reps: int = REPS) -> dict[str, float]:
    rng = np.random.default_rng(world.seeds)
    base, better = (world._replace(seeds=RUNS_FOR_THE_TRUTH).scores(rng, advantage) for advantage in (0, ADVANTAGE))
    truth = {each.label: each.batched(base) for each in AGGREGATES.values()}
    truth["Improvement"] = np.mean((np.sign(better - base) + 1) / 2)
    truth["Drop"] = bootstrap.iqm(better) - bootstrap.iqm(base)
    hits = []
    for _ in range(experiments):
        x, y = world.scores(rng, ADVANTAGE), world.scores(rng)
        estimates = [bootstrap.bootstrap(each.batched, y, reps, intervals) for each in AGGREGATES.values()]
        estimates.append(bootstrap.improvement(x, y, reps, intervals))
        estimates.append(bootstrap.iqm_difference(x, y, reps, intervals=intervals))
        hits.append([each.low <= true <= each.high for each, true in zip(estimates, truth.values(), strict=True)])
    return dict(zip(truth, np.mean(hits, axis=0), strict=True))


def told_apart(world: World, methods: int, experiments: int, reps: int = REPS) -> float:
    """How often some pair of equal methods is resolved."""
    rng = np.random.default_rng([world.seeds, methods])
    grids = ({str(method): world.scores(rng) for method in range(methods)} for _ in range(experiments))
    found = (differences(tables, reps, Intervals.CORRECTED).values() for tables in grids)
    return float(np.mean([any(each.resolved for each in pairs) for pairs in found]))


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_table(rows: Iterable[tuple[World, dict[str, str]]]) -> None:
    for index, (world, cells) in enumerate(rows):
        if not index:
            print_row(header := ["Runs that fail", "Tasks", "Seeds", *cells])
            print_row(["---"] * len(header))
        print_row([f"{world.failure_rate:.0%}", world.tasks, world.seeds, *cells.values()])
    print()


def both_coverages(world: World, experiments: int) -> dict[str, str]:
    corrected, percentile = (coverage(world, kind, experiments) for kind in Intervals)
    return {name: f"{100 * share:.1f} ({100 * percentile[name]:.0f})" for name, share in corrected.items()}


def false_alarms(world: World, experiments: int) -> dict[str, str]:
    """A grid of more methods takes longer, and gets fewer experiments."""
    return {f"{n} methods": f"{100 * told_apart(world, n, 4 * experiments // n):.1f}" for n in METHODS}


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    worlds = [World(*each) for each in product(FAILURE_RATES, TASK_MEANS, SEEDS)]
    print("Coverage in percent: corrected (percentile)\n")
    print_table((world, both_coverages(world, count)) for world in worlds)
    print("How often any pair of equal methods is resolved, in percent\n")
    print_table((world, false_alarms(world, count)) for world in worlds)
