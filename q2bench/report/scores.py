"""Reading result folders into each run's curve of returns."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from q2bench.config import RunKey
from q2bench.errors import InputError
from q2bench.files import files_below
from q2bench.results import PLAN, RECORD, DamagedRecordError, Record, Status, read_plan, read_record

LEVELS_BELOW_SUITE = len(RunKey._fields)


@dataclass(frozen=True)
class Curve:
    """A run's mean evaluation return over the steps."""

    key: RunKey
    steps: np.ndarray
    returns: np.ndarray
    reach: float
    """The last step that the curve speaks for. A diverged run keeps its last score for ever."""
    slack: int
    """How far beyond an evaluation its grid point can lie: less than an agent step."""

    @classmethod
    def of(cls, record: Record) -> "Curve":
        slack = record.config["env"]["action_repeat"] - 1
        reach = math.inf if record.status == Status.DIVERGED else record.eval.step[-1] + slack
        return cls(record.key, np.array(record.eval.step), np.mean(record.eval.returns, axis=1), reach, slack)

    def is_stale_at(self, step: int) -> bool:
        """Whether the run trained on between its last evaluation and `step`."""
        last = self.steps[np.searchsorted(self.steps, step, side="right") - 1]
        return bool(last + self.slack < step <= self.steps[-1])

    def at(self, steps: Sequence[int]) -> np.ndarray:
        """The last evaluation at or before each step."""
        return self.returns[np.searchsorted(self.steps, steps, side="right") - 1]


@dataclass
class SuiteResults:
    name: str
    planned: list[RunKey] = field(default_factory=list)
    records: dict[RunKey, Record] = field(default_factory=dict)
    damaged: dict[str, Path] = field(default_factory=dict)
    """Unreadable records, by the text of their key."""

    def curves(self) -> list[Curve]:
        """A diverged run ends early, so it waits for its cell's lower seeds: or it would stand in for them."""
        records = [record for key in self.runs() if (record := self.records.get(key)) and record.eval.step]
        curves = {record.key: Curve.of(record) for record in records}
        slowest: dict[tuple[str, ...], float] = {}
        for record in sorted(records, key=lambda record: record.key.seed):
            curve, limit = curves[record.key], slowest.get(record.key[:3], math.inf)
            if record.status == Status.DIVERGED:
                curves[record.key] = replace(curve, reach=max(limit, curve.steps[-1]))
            elif record.status in (Status.RUNNING, Status.INTERRUPTED):
                slowest[record.key[:3]] = min(limit, curve.reach)
        return list(curves.values())

    def runs(self) -> list[RunKey]:
        """Every run, planned or found, in the suite's order."""
        return list(dict.fromkeys([*self.planned, *self.records]))

    def names(self, axis: str) -> list[str]:
        return list(dict.fromkeys(str(getattr(key, axis)) for key in self.runs()))

    def keeping(self, wanted: Callable[[RunKey], bool]) -> "SuiteResults":
        records = {key: record for key, record in self.records.items() if wanted(key)}
        return SuiteResults(self.name, list(filter(wanted, self.planned)), records, self.damaged)


def load_suites(paths: Iterable[Path]) -> list[SuiteResults]:
    """Each path is a results folder or any folder inside one. Suites of one name are joined."""
    suites: dict[str, SuiteResults] = {}
    origins: dict[tuple[str, RunKey], Path] = {}
    for path in paths:
        files = _files_below(path)
        for file in (file for file in files if file.name == RECORD and len(file.parents) > LEVELS_BELOW_SUITE):
            folder = file.parents[LEVELS_BELOW_SUITE]
            suite = suites.setdefault(folder.name, SuiteResults(folder.name))
            try:
                record = read_record(file)
            except DamagedRecordError:
                suite.damaged[file.parent.relative_to(folder).as_posix()] = file
                continue
            first = origins.setdefault((suite.name, record.key), file)
            if not first.samefile(file):
                raise InputError(f"{first} and {file} are both the run {record.key}. Report on one of them.")
            suite.records[record.key] = record
        for plan in (file for file in files if file.name == PLAN):
            suites.setdefault(plan.parent.name, SuiteResults(plan.parent.name)).planned += read_plan(plan.parent)
    return list(suites.values())


def refuse_mixed_settings(suite: SuiteResults) -> None:
    """Seeds of a cell must be one experiment, and a method's or a background's name must mean one thing."""
    firsts: dict[tuple[str, ...], Record] = {}
    for key, record in suite.records.items():
        must_agree = {
            ("cell", *key[:3]): None,
            ("method", key.method): ("use", "method_version"),
            ("background", key.background): ("background_source", "background_options."),
        }
        for group, prefixes in must_agree.items():
            first = firsts.setdefault(group, record)
            for name, (one, other) in first.differences(record.identity, record.config).items():
                if prefixes is None or name.startswith(prefixes):
                    raise InputError(
                        f"{suite.name}: {first.key} and {key} cannot be pooled: {name} is {one} in one and {other} in "
                        "the other. Retrain them with `q2bench run --overwrite`, or leave some out with --exclude."
                    )


def _files_below(path: Path) -> list[Path]:
    if not path.is_dir():
        cause = "this is a file" if path.exists() else "there is no such folder"
        raise InputError(f"{path}: {cause}. Give the folder that `q2bench run` wrote to, such as results.")
    files = files_below(path.resolve())
    if not any(file.name == RECORD for file in files):
        raise InputError(f"{path} holds no {RECORD}. Train with `q2bench run` first, or give its --results folder.")
    return files
