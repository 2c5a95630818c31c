"""Everything that one suite's report says, before any of it is drawn or written."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from q2bench.config import RunKey
from q2bench.errors import InputError
from q2bench.names import fold
from q2bench.report.reading.curves import Curve, is_further, trained_on
from q2bench.report.reading.suite_results import SuiteResults, refuse_mixed_settings
from q2bench.report.statistics import diagnostics, notes
from q2bench.report.statistics.bootstrap import MAX_RESAMPLED_SCORES
from q2bench.report.statistics.caveats import caveats
from q2bench.report.statistics.comparison import Comparison, Drop, Sample, TaskCurve, by_cell, default_step
from q2bench.report.statistics.intervals import Intervals
from q2bench.report.statistics.verdict import verdict

MAX_METHODS, MAX_TASKS, MAX_BACKGROUNDS, MAX_SEEDS = 100, 200, 50, 500


@dataclass(frozen=True)
class Finding:
    """One background at one step."""

    step: int
    comparison: Comparison | None
    verdict: list[str]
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
    steps: list[int]
    reps: int
    intervals: Intervals
    baseline: str
    labels: dict[str, str]
    """For every method, in the suite's order."""
    notes: list[str]
    backgrounds: list[BackgroundReport]
    scalars: dict[str, dict[RunKey, diagnostics.Logged]]

    @property
    def comparisons(self) -> list[Comparison]:
        return [f.comparison for background in self.backgrounds for f in background.findings if f.comparison]

    def drop_to(self, comparison: Comparison) -> Drop | None:
        """From clean to a distractor, or from the background that agents trained on to a further one."""
        if is_further(comparison.background):
            return Drop.from_training(self.curves, comparison, self.reps)
        for clean in self.comparisons:
            if (clean.background, clean.step) == ("clean", comparison.step) and clean is not comparison:
                return Drop.from_clean(clean, comparison, self.reps)
        return None


def analyse(
    suite: SuiteResults,
    steps: Sequence[int],
    reps: int,
    baseline: str | None = None,
    labels: Mapping[str, str] = {},
    intervals: Intervals = Intervals.CORRECTED,
) -> Report:
    """With no `steps`, report on the suite's last step, or on the latest that an unfinished campaign allows."""
    _refuse_too_many(suite, reps)
    refuse_mixed_settings(suite)
    curves, methods = suite.curves(), suite.names("method")
    if steps and max(steps) > (furthest := max(curve.end for curve in curves)):
        raise InputError(f"--step {max(steps)}: no run of {suite.name} is evaluated past step {furthest:,}. Lower it.")
    by_background = _by_background(suite, curves)
    chosen = sorted(set(steps)) or [latest_step(suite, curves)]
    if baseline not in methods:
        baseline = next((method for method in methods if fold(method) == "sac"), methods[0])
    labels = {method: labels.get(method, method) for method in methods}

    backgrounds = []
    for name, found in by_background.items():
        findings = []
        for step in chosen:
            sample = Sample.at(step, found)
            comparison = Comparison.of(name, step, sample, methods, reps, intervals) if sample else None
            sentences = list(verdict(comparison, baseline, labels)) if comparison else []
            said = list(notes.about_sample(suite, name, found, step, sample, labels))
            if comparison:
                said += caveats({labels[m]: comparison.scores(m) for m in comparison.ranking}, intervals)
            findings.append(Finding(step, comparison, sentences, said))
        backgrounds.append(BackgroundReport(name, findings, _task_curves(suite, found, chosen[-1], reps, intervals)))

    scalars, unreadable = diagnostics.read_scalars(suite)
    remarks = [
        *notes.about_suite(suite, None if steps else chosen[0], labels),
        *notes.about_training(scalars.get(diagnostics.BOUND, {}), unreadable, labels),
    ]
    return Report(suite, curves, chosen, reps, intervals, baseline, labels, remarks, backgrounds, scalars)


def latest_step(suite: SuiteResults, curves: list[Curve]) -> int:
    found = {name: each for name, each in _by_background(suite, curves).items() if each}
    trained = [each for name, each in found.items() if not is_further(name)]
    lengths = {record.config["train"]["steps"] for record in suite.records.values()}
    return default_step(trained or list(found.values()), lengths)


def _by_background(suite: SuiteResults, curves: list[Curve]) -> dict[str, list[Curve]]:
    """In the suite's order, each followed by the further backgrounds that its agents were scored on."""
    names = list(dict.fromkeys([*suite.names("background"), *(curve.key.background for curve in curves)]))
    order = list(dict.fromkeys(map(trained_on, names)))
    names.sort(key=lambda name: (order.index(trained_on(name)), is_further(name)))
    return {name: [curve for curve in curves if curve.key.background == name] for name in names}


def _task_curves(
    suite: SuiteResults, curves: list[Curve], step: int, reps: int, intervals: Intervals
) -> dict[str, dict[str, TaskCurve]]:
    cells, methods = by_cell(curves), suite.names("method")
    found = {
        task: {
            m: curve
            for m in methods
            if (m, task) in cells and (curve := TaskCurve.of(cells[m, task], step, reps, intervals))
        }
        for task in suite.names("task")
    }
    return {task: by_method for task, by_method in found.items() if by_method}


def _refuse_too_many(suite: SuiteResults, reps: int) -> None:
    for axis, limit in (("method", MAX_METHODS), ("task", MAX_TASKS), ("background", MAX_BACKGROUNDS)):
        if (count := len(suite.names(axis))) > limit:
            raise InputError(
                f"{suite.name} has {count:,} {axis}s, and a report holds {limit} at most. Choose some with --only, "
                f"or name a score file's {axis} with --column."
            )
    keys = [*suite.records, *(curve.key for curve in suite.external)]
    ((cell, seeds),) = Counter(key[:3] for key in keys).most_common(1)
    if seeds > MAX_SEEDS:
        raise InputError(
            f"{'/'.join(cell)} has {seeds:,} seeds, and a report holds {MAX_SEEDS} at most. Are they runs? "
            "Name a score file's seed with --column."
        )
    runs = max(Counter(key[1:3] for key in keys).values())
    if reps * runs > MAX_RESAMPLED_SCORES:
        raise InputError(
            f"--reps {reps}: too many for {runs:,} runs of a method. Give {MAX_RESAMPLED_SCORES // runs} at most."
        )
