"""What a report's numbers leave out, in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from q2bench.config import RunKey, Settings
from q2bench.names import counted
from q2bench.report.comparison import Sample
from q2bench.report.scores import Curve, SuiteResults
from q2bench.results import Record, Status

FEW_SEEDS = 5
NAMES_SHOWN = 8


def irregular_runs(suite: SuiteResults) -> dict[str, tuple[str, int | None]]:
    """Every run that has not finished: its state, and its step where it has one."""
    states: dict[str, tuple[str, int | None]] = {}
    for key in suite.runs():
        if record := suite.records.get(key):
            if record.status != Status.FINISHED:
                # A run that was killed outright still says "running".
                state = "running or killed" if record.status == Status.RUNNING else str(record.status)
                states[str(key)] = state, record.step
        else:
            states[str(key)] = "not started", None
    return states | dict.fromkeys(suite.damaged, ("damaged", None))


def about_suite(suite: SuiteResults, default_step: int | None) -> Iterator[str]:
    irregular = irregular_runs(suite)
    if irregular:
        total = len({*map(str, suite.runs()), *suite.damaged})
        states = ", ".join(f"{n:,} {state}" for state, n in Counter(state for state, _ in irregular.values()).items())
        yield f"{total - len(irregular):,} of {counted(total, 'run')} finished: {states}."
    if diverged := [key for key, (state, _) in irregular.items() if state == Status.DIVERGED]:
        yield f"Diverged, and kept at their last score: {_some(diverged)}."
    if suite.damaged:
        yield f"Damaged, and left out: {_some([str(path) for path in suite.damaged.values()])}."
    lengths = {record.config["train"]["steps"] for record in suite.records.values()}
    if default_step is not None and default_step < max(lengths):
        yield f"Runs go to step {max(lengths):,}, but step {default_step:,} is the latest that is comparable."
    yield from _differing_settings(suite)


def _differing_settings(suite: SuiteResults) -> Iterator[str]:
    """A variant differs on purpose, but a forgotten `--set` looks just the same. A method's own params are its own."""
    firsts: dict[tuple[str, str], Record] = {}
    found: dict[tuple[str, str], dict[str, str]] = {}
    for key in suite.runs():
        if record := suite.records.get(key):
            first = firsts.setdefault((key.task, key.background), record)
            for name, (theirs, own) in first.differences(record.identity, record.config).items():
                if name.partition(".")[0] in Settings.model_fields:
                    found.setdefault((key.method, first.key.method), {})[name] = f"{name} is {own}, not {theirs}"
    for (method, other), differences in found.items():
        yield f"{method} was not set up as {other} was: {'; '.join(differences.values())}."


def about_sample(sample: Sample | None, step: int, curves: list[Curve], keys: Sequence[RunKey]) -> Iterator[str]:
    """`curves` and `keys` are those of one background."""
    reached = [curve for curve in curves if curve.reach >= step]
    if sample is None:
        cause = "the methods share no task" if reached else "no run has come this far"
        yield f"Nothing to compare at step {step:,}: {cause}."
        return
    if methods := [m for m in dict.fromkeys(key.method for key in keys) if m not in sample.methods]:
        yield f"Methods left out, with no run at this step: {_some(methods)}."
    if tasks := [task for task in dict.fromkeys(key.task for key in keys) if task not in sample.tasks]:
        yield f"Tasks left out, since not every method has a run at this step: {_some(tasks)}."
    if unused := sum(curve.key.task in sample.tasks for curve in reached) - len(sample.curves):
        yield f"Unequal seeds: each cell gives its lowest {sample.seeds}, which leaves out {counted(unused, 'run')}."
    if stale := sum(curve.is_stale_at(step) for curve in sample.curves):
        yield f"No evaluation at this step for {counted(stale, 'run')}: the last one before it stands in."
    if sample.seeds == 1:
        yield "With one seed there are no intervals, and a difference may be chance."
    elif sample.seeds < FEW_SEEDS:
        yield f"With only {sample.seeds} seeds the intervals are too narrow. Do not rank methods by them."


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
