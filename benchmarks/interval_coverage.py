"""How often the report's 95% intervals hold the truth, in simulated experiments where it is known.

python benchmarks/interval_coverage.py [EXPERIMENTS]
"""

import sys

import numpy as np

from q2bench.report import statistics
from q2bench.report.statistics import AGGREGATES

SEEDS = (3, 5, 10)
REPS = 2000
TASK_MEANS = np.linspace(0.2, 0.9, 8)
DEVIATION, ADVANTAGE = 0.1, 0.05
FAILURE_RATES = {"steady": 0.0, "some fail": 0.2}
RUNS_FOR_THE_TRUTH = 500_000


def scores(rng: np.random.Generator, runs: int, failure_rate: float, advantage: float = 0) -> np.ndarray:
    """Gaussian around each task's mean, but for the seeds that never learn."""
    shape = runs, len(TASK_MEANS)
    learned = rng.normal(TASK_MEANS + advantage, DEVIATION, shape).clip(0, 1)
    return np.where(rng.random(shape) < failure_rate, rng.uniform(0, 0.05, shape), learned)


def coverage(seeds: int, failure_rate: float, experiments: int, reps: int = REPS) -> dict[str, float]:
    rng = np.random.default_rng(seeds)
    base, better = (scores(rng, RUNS_FOR_THE_TRUTH, failure_rate, advantage) for advantage in (0, ADVANTAGE))
    truth = {each.label: each.batched(base) for each in AGGREGATES.values()}
    truth["Improvement"] = np.mean((np.sign(better - base) + 1) / 2)
    truth["IQM difference"] = statistics.iqm(better) - statistics.iqm(base)
    hits = []
    for _ in range(experiments):
        x, y, twin = (scores(rng, seeds, failure_rate, advantage) for advantage in (ADVANTAGE, 0, 0))
        estimates = [statistics.bootstrap(each.batched, y, reps) for each in AGGREGATES.values()]
        estimates += [statistics.improvement(x, y, reps), statistics.iqm_difference(x, y, reps)]
        chance, gap = statistics.improvement(twin, y, reps), statistics.iqm_difference(twin, y, reps)
        told_apart = (chance.low > 0.5 and gap.low > 0) or (chance.high < 0.5 and gap.high < 0)
        hits.append([*(e.low <= t <= e.high for e, t in zip(estimates, truth.values(), strict=True)), told_apart])
    return dict(zip([*truth, "Equals told apart"], np.mean(hits, axis=0), strict=True))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    rows = {(name, n): coverage(n, rate, count) for name, rate in FAILURE_RATES.items() for n in SEEDS}
    header = ["Runs", "Seeds", *next(iter(rows.values()))]
    print(f"| {' | '.join(header)} |\n{'| --- ' * len(header)}|")
    for (name, seeds), shares in rows.items():
        print(f"| {name} | {seeds} | {' | '.join(f'{share:.0%}' for share in shares.values())} |")
