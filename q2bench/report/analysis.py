"""Everything that one suite's report says, before any of it is drawn or written."""

from collections.abc import Sequence
from dataclasses import dataclass

from q2bench.errors import InputError
from q2bench.report import notes
from q2bench.report.comparison import Comparison, Sample, TaskCurve, by_cell, latest_comparable_step
from q2bench.report.scores import Curve, SuiteResults, refuse_mixed_settings


@dataclass(frozen=True)
class Finding:
    """One background at one step."""

    step: int
    comparison: Comparison | None
    notes: list[str]


@dataclass(frozen=True)
class BackgroundReport:
    name: str
    findings: list[Finding]
    task_curves: dict[str, dict[str, TaskCurve]]
    """By task, then by method."""


@dataclass(frozen=True)
class Report:
    suite: SuiteResults
    curves: list[Curve]
    reps: int
    notes: list[str]
    backgrounds: list[BackgroundReport]

    @property
    def comparisons(self) -> list[Comparison]:
        return [f.comparison for background in self.backgrounds for f in background.findings if f.comparison]


def analyse(suite: SuiteResults, steps: Sequence[int], reps: int) -> Report:
    """With no `steps`, report on the suite's last step, or on the latest that an unfinished campaign allows."""
    refuse_mixed_settings(suite)
    curves = suite.curves()
    by_background = {name: [c for c in curves if c.key.background == name] for name in suite.names("background")}
    furthest = max(_reach_of_evaluations(suite, curve) for curve in curves)
    if steps and max(steps) > furthest:
        raise InputError(f"--step {max(steps)}: no run of {suite.name} is evaluated past step {furthest:,}. Lower it.")
    target = min(record.config["train"]["steps"] for record in suite.records.values())
    default_step = None if steps else latest_comparable_step(by_background.values(), target)
    chosen = sorted(set(steps)) if default_step is None else [default_step]
    backgrounds = [_background(suite, name, found, chosen, reps) for name, found in by_background.items()]
    return Report(suite, curves, reps, list(notes.about_suite(suite, default_step)), backgrounds)


def _reach_of_evaluations(suite: SuiteResults, curve: Curve) -> int:
    return int(min(curve.reach, max(suite.records[curve.key].config["train"]["steps"], curve.steps[-1])))


def _background(suite: SuiteResults, name: str, curves: list[Curve], steps: list[int], reps: int) -> BackgroundReport:
    methods = suite.names("method")
    keys = [key for key in suite.runs() if key.background == name]
    findings = []
    for step in steps:
        sample = Sample.at(step, curves)
        comparison = Comparison.of(name, step, sample, methods, reps) if sample else None
        findings.append(Finding(step, comparison, list(notes.about_sample(sample, step, curves, keys))))
    cells = by_cell(curves)
    task_curves = {
        task: {
            method: TaskCurve.of(cells[method, task], steps[-1], reps) for method in methods if (method, task) in cells
        }
        for task in suite.names("task")
    }
    return BackgroundReport(name, findings, {task: found for task, found in task_curves.items() if found})
