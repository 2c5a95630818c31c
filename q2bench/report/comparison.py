"""Which runs can fairly be compared at a step, and their statistics."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from q2bench.report import statistics
from q2bench.report.scores import Curve
from q2bench.report.statistics import Estimate
from q2bench.tasks import EPISODE_STEPS

THRESHOLDS = np.linspace(0, 1, 201)
MAX_CURVE_POINTS = 120


@dataclass(frozen=True)
class Sample:
    """The same tasks for every method, and the same number of seeds in every cell: always the lowest-numbered."""

    methods: list[str]
    tasks: list[str]
    seeds: int
    cells: dict[tuple[str, str], list[Curve]]

    @classmethod
    def at(cls, step: int, curves: Iterable[Curve]) -> "Sample | None":
        """From one background's curves. None where no run has come that far, or the methods share no task."""
        cells = by_cell(curve for curve in curves if curve.reach >= step)
        methods = list(dict.fromkeys(method for method, _ in cells))
        tasks = [task for task in dict.fromkeys(task for _, task in cells) if all((m, task) in cells for m in methods)]
        if not tasks:
            return None
        seeds = min(len(cells[method, task]) for method in methods for task in tasks)
        return cls(methods, tasks, seeds, {(m, task): cells[m, task][:seeds] for m in methods for task in tasks})

    @property
    def curves(self) -> list[Curve]:
        return [curve for cell in self.cells.values() for curve in cell]

    def scores(self, method: str, steps: Sequence[int]) -> np.ndarray:
        """Return / 1000, as [steps, runs, tasks]."""
        return np.array([[c.at(steps) for c in self.cells[method, task]] for task in self.tasks]).T / EPISODE_STEPS


@dataclass(frozen=True)
class Comparison:
    """One background at one step. Each dict is by method."""

    background: str
    step: int
    sample: Sample
    aggregates: dict[str, dict[str, Estimate]]
    profiles: dict[str, Estimate]
    curve_steps: list[int]
    iqm_curves: dict[str, Estimate]

    @classmethod
    def of(cls, background: str, step: int, sample: Sample, methods: Sequence[str], reps: int) -> "Comparison":
        steps = _steps_to_plot(sample.curves, step)
        scores = {method: sample.scores(method, steps) for method in methods if method in sample.methods}
        return cls(
            background,
            step,
            sample,
            aggregates={method: statistics.aggregates(tables[-1], reps) for method, tables in scores.items()},
            profiles={method: statistics.profile(tables[-1], THRESHOLDS, reps) for method, tables in scores.items()},
            curve_steps=steps,
            iqm_curves={method: statistics.along(statistics.iqm, tables, reps) for method, tables in scores.items()},
        )

    @property
    def runs(self) -> int:
        """Behind each method's statistics."""
        return self.sample.seeds * len(self.sample.tasks)


@dataclass(frozen=True)
class TaskCurve:
    """A method's mean return on one task."""

    steps: list[int]
    returns: Estimate
    seeds: int

    @classmethod
    def of(cls, cell: list[Curve], step: int, reps: int) -> "TaskCurve":
        """From the seeds that reached `step`, or else from all, as far as they all go. Seeds never change midway."""
        curves = [curve for curve in cell if curve.reach >= step] or cell
        steps = _steps_to_plot(curves, int(min(step, *(curve.reach for curve in curves))))
        returns = np.array([curve.at(steps) for curve in curves]).T[:, :, None]
        return cls(steps, statistics.along(statistics.mean, returns, reps), len(curves))


def by_cell(curves: Iterable[Curve]) -> dict[tuple[str, str], list[Curve]]:
    """One background's curves by (method, task), in the order of their seeds."""
    cells = defaultdict(list)
    for curve in curves:
        cells[curve.key.method, curve.key.task].append(curve)
    return {cell: sorted(found, key=lambda curve: curve.key.seed) for cell, found in cells.items()}


def latest_comparable_step(by_background: Iterable[list[Curve]], target: int) -> int:
    """The latest step up to `target` at which two methods can be compared, if possible on fresh evaluations alone."""
    backgrounds = [curves for curves in by_background if curves]
    wanted = min(2, max(len({curve.key.method for curve in curves}) for curves in backgrounds))
    evaluated = {int(step) for curves in backgrounds for curve in curves for step in curve.steps}
    comparable = []
    for step in sorted({target} | {step for step in evaluated if step < target}, reverse=True):
        samples = [sample for curves in backgrounds if (sample := Sample.at(step, curves))]
        if any(len(sample.methods) >= wanted for sample in samples):
            comparable.append(step)
            if step and not any(curve.is_stale_at(step) for sample in samples for curve in sample.curves):
                return step
    return max(comparable, default=target)


def _steps_to_plot(curves: Iterable[Curve], last: int) -> list[int]:
    steps = sorted({int(step) for curve in curves for step in curve.steps if step < last} | {last})
    return [steps[i] for i in np.unique(np.linspace(0, len(steps) - 1, MAX_CURVE_POINTS).round().astype(int))]
