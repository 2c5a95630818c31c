"""Result folders and score files, read into suites."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from q2bench.config import RunKey
from q2bench.errors import InputError
from q2bench.files import files_below
from q2bench.names import counted, fold
from q2bench.report.curves import Curve, curves_of
from q2bench.report.score_files import SUFFIXES, read_score_files
from q2bench.report.text import some
from q2bench.results import PLAN, RECORD, DamagedRecordError, Record, read_plan, read_record

LEVELS_BELOW_SUITE = len(RunKey._fields)
PAGE, SCORES = "index.html", "scores.csv"
SCORES_ALONE = "scores"


@dataclass
class SuiteResults:
    name: str
    planned: list[RunKey] = field(default_factory=list)
    records: dict[RunKey, Record] = field(default_factory=dict)
    files: dict[RunKey, Path] = field(default_factory=dict)
    damaged: dict[str, Path] = field(default_factory=dict)
    """Unreadable records, by the text of their key."""
    external: list[Curve] = field(default_factory=list)
    """From score files."""
    remarks: list[str] = field(default_factory=list)
    """What reading it left out or changed."""

    def curves(self) -> list[Curve]:
        return curves_of(self.records[key] for key in self.runs() if key in self.records) + self.external

    def own_runs(self) -> list[RunKey]:
        """Every run of the suite itself, planned or found, in its order."""
        return list(dict.fromkeys([*self.planned, *self.records]))

    def runs(self) -> list[RunKey]:
        return self.own_runs() + [curve.key for curve in self.external]

    def names(self, axis: str) -> list[str]:
        return list(dict.fromkeys(str(getattr(key, axis)) for key in self.runs()))

    def keeping(self, wanted: Callable[[RunKey], bool]) -> "SuiteResults":
        return replace(
            self,
            planned=list(filter(wanted, self.planned)),
            records={key: record for key, record in self.records.items() if wanted(key)},
            external=[curve for curve in self.external if wanted(curve.key)],
        )


def load_suites(
    paths: Iterable[Path], columns: Mapping[str, str] = {}, steps: Sequence[int] = (), as_one: bool = False
) -> list[SuiteResults]:
    """Each path is a results folder, a folder inside one, a score file or a folder of those.

    Suites of one name are joined, and the score files join every suite. `as_one` says that the suites will be merged.
    """
    suites: dict[str, SuiteResults] = {}
    score_files: dict[Path, Path] = {}
    for path in paths:
        files = _files_at(path)
        if any(file.name == RECORD for file in files):
            _read_results(files, suites)
        else:
            # A file keeps the name by which it was found, since that may give its task and its method.
            score_files |= {file.resolve(): file for file in _score_files(path, files)}
    external, remarks = read_score_files(list(score_files.values()), columns, steps)
    if not suites:
        return [SuiteResults(SCORES_ALONE, external=external, remarks=remarks)]
    for suite in suites.values():
        suite.remarks += remarks
        _add_external(suite, external, list(suites.values()) if as_one else [suite])
    return list(suites.values())


def merged(name: str, suites: Sequence[SuiteResults]) -> SuiteResults:
    """A run that two suites both trained counts once, and only if it is the same run."""
    whole = SuiteResults(name, external=suites[0].external, remarks=list(suites[0].remarks))
    twice = set()
    for suite in suites:
        whole.planned += suite.planned
        whole.damaged |= suite.damaged
        for key, record in suite.records.items():
            if earlier := whole.records.get(key):
                twice.add(key)
                for setting, (one, other) in earlier.differences(record.identity, record.config).items():
                    raise InputError(
                        f"--merge: {whole.files[key]} and {suite.files[key]} are both {key}, but {setting} is {one} in "
                        f"one and {other} in the other. Add --exclude method={key.method}, or give only the folders "
                        "of the runs that you want."
                    )
            if not earlier or record.step > earlier.step:
                whole.records[key], whole.files[key] = record, suite.files[key]
    if twice:
        whole.remarks.append(
            f"In more than one suite, and counted once: {counted(len(twice), 'run')}. The copy that went furthest is "
            "used, or else the first."
        )
    return whole


def refuse_mixed_settings(suite: SuiteResults) -> None:
    """Seeds of a cell must be one experiment, and a method's or a background's name must mean one thing."""
    firsts: dict[tuple[str, ...], Record] = {}
    scored_on: dict[tuple[str, str], tuple[RunKey, object]] = {}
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
        for start in record.provenance[-1:]:
            for name, background in start.get("evaluated_on", {}).items():
                first_key, first_background = scored_on.setdefault((key.background, name), (key, background))
                if background != first_background:
                    raise InputError(
                        f"{suite.name}: {first_key} and {key} cannot be pooled: they were scored on different "
                        f"backgrounds called '{name}'. Score them again with `q2bench evaluate --overwrite`."
                    )


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(
            f"{path}: there is no such folder or file. Give the folder that `q2bench run` wrote to, or a score CSV."
        )
    if path.is_file() and path.name != RECORD:
        return [Path(os.path.abspath(path))]  # noqa: PTH100 (Path's own keeps `..`.)
    return files_below(path.resolve() if path.is_dir() else path.resolve().parent)


def _score_files(path: Path, files: list[Path]) -> list[Path]:
    """Of an earlier report, only its scores count, and only where the folder holds no others."""
    if path.is_file():
        return files
    reports = {file.parent for file in files if file.name == PAGE and file.with_name(SCORES).exists()}
    found = [file for file in files if file.suffix.lower() in SUFFIXES and reports.isdisjoint(file.parents)]
    if not found and not reports:
        raise InputError(
            f"{path} holds no {RECORD} and no CSV file. Train with `q2bench run` first, or give its --results folder."
        )
    return found or [report / SCORES for report in sorted(reports)]


def _read_results(files: list[Path], suites: dict[str, SuiteResults]) -> None:
    for file in (file for file in files if file.name == RECORD and len(file.parents) > LEVELS_BELOW_SUITE):
        folder = file.parents[LEVELS_BELOW_SUITE]
        suite = suites.setdefault(folder.name, SuiteResults(folder.name))
        try:
            record = read_record(file)
        except DamagedRecordError:
            suite.damaged[file.parent.relative_to(folder).as_posix()] = file
            continue
        first = suite.files.setdefault(record.key, file)
        if not first.samefile(file):
            raise InputError(f"{first} and {file} are both the run {record.key}. Report on one of them.")
        suite.records[record.key] = record
    for plan in (file for file in files if file.name == PLAN):
        suites.setdefault(plan.parent.name, SuiteResults(plan.parent.name)).planned += read_plan(plan.parent)


def _add_external(suite: SuiteResults, curves: list[Curve], hosts: list[SuiteResults]) -> None:
    """On the tasks of `hosts` alone, and never under the name of one of their methods."""
    own = [key for host in hosts for key in host.own_runs()]
    tasks, methods = {key.task for key in own}, {fold(key.method) for key in own}
    backgrounds = {fold(key.background): key.background for key in own}
    for curve in curves:
        task, background, method, seed = curve.key
        if task in tasks:
            method += " (external)" if fold(method) in methods else ""
            key = RunKey(task, backgrounds.get(fold(background), background), method, seed)
            suite.external.append(replace(curve, key=key))
    if others := list(dict.fromkeys(curve.key.task for curve in curves if curve.key.task not in tasks)):
        suite.remarks.append(f"External scores left out, on tasks that the suite does not have: {some(others)}.")
