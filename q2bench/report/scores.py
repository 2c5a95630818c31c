"""Result folders and score files, read into suites."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from q2bench.config import RunKey
from q2bench.errors import InputError
from q2bench.files import files_below
from q2bench.names import fold
from q2bench.report.curves import Curve
from q2bench.report.result_folders import read_results
from q2bench.report.score_files import SUFFIXES, read_score_files
from q2bench.report.suite_results import SuiteResults
from q2bench.report.text import some
from q2bench.results import RECORD

PAGE, SCORES = "index.html", "scores.csv"
SCORES_ALONE = "scores"


def load_suites(
    paths: Iterable[Path],
    columns: Mapping[str, str] = {},
    steps: Sequence[int] = (),
    as_one: bool = False,
    all_runs: bool = False,
) -> list[SuiteResults]:
    """Each path is a results folder, a folder inside one, a score file or a folder of those.

    Suites of one name are joined, and the score files join every suite. `as_one` says that the suites will be merged.
    """
    suites: dict[str, SuiteResults] = {}
    score_files: dict[Path, Path] = {}
    for path in paths:
        files = _files_at(path)
        if any(file.name == RECORD for file in files):
            read_results(files, suites, all_runs)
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
