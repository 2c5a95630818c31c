"""Score CSVs, ours or other projects', as curves."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from q2bench.config import BUILT_IN_BACKGROUNDS, RunKey
from q2bench.errors import InputError
from q2bench.names import counted, fold
from q2bench.report.curves import Curve
from q2bench.report.sheet import Sheet
from q2bench.report.spellings import bare, task_named
from q2bench.report.text import from_csv, one_line
from q2bench.tasks import TASKS

SUFFIXES = (".csv", ".tsv")
_SEED = re.compile(r"(?:seed|run|trial)?[ _-]?(\d{1,18})(?:[.,]0*)?", re.IGNORECASE)


def read_score_files(
    paths: Sequence[Path], columns: Mapping[str, str], steps: Sequence[int]
) -> tuple[list[Curve], list[str]]:
    """The curves, and remarks on what was passed over. A file with no steps holds the scores at the one of `steps`."""
    curves: list[Curve] = []
    origins: dict[RunKey, Path] = {}
    remarks, unused = [], dict(columns)
    for path in paths:
        sheet = Sheet.read(path, columns)
        unused = {role: name for role, name in unused.items() if bare(name) not in map(bare, sheet.header)}
        found, blank = _curves(sheet, steps)
        for curve in found:
            if origins.setdefault(curve.key, path) != path:
                raise InputError(
                    f"{origins[curve.key]} and {path} both hold the run {curve.key}. Give one of them, or add a "
                    "column for the method or the seed that tells them apart."
                )
        curves += found
        if blank:
            remarks.append(f"Left out, with no return: {counted(blank, 'row')} of {path.name}.")
    for role, name in unused.items():
        raise InputError(f"--column {role}={name}: no score file has a column '{name}'. Check the files' headers.")
    return curves, remarks


def _curves(sheet: Sheet, steps: Sequence[int]) -> tuple[list[Curve], int]:
    numbers = sheet.numbers()
    if "step" not in numbers and len(steps) != 1:
        raise InputError(
            f"{sheet.path}: no column holds the step. Name it with --column step=NAME, or say with one --step N "
            "when these scores were taken."
        )
    at = numbers.get("step") or [steps[0]] * len(sheet.lines)
    runs: dict[RunKey, dict[int, float]] = defaultdict(dict)
    for line, key, step, value in zip(sheet.lines, _keys(sheet), at, numbers["return"], strict=True):
        if not math.isnan(value) and runs[key].setdefault(int(step), value) != value:
            absent = [role for role in RunKey._fields if role not in sheet.columns]
            remedy = f", or name the column that tells them apart: --column {'|'.join(absent)}=NAME" if absent else ""
            raise InputError(
                f"{sheet.path}:{line}: {key} has a second return at step {step:,.0f}. Keep one row for each{remedy}."
            )
    return [Curve.of(key, returns) for key, returns in runs.items()], sum(map(math.isnan, numbers["return"]))


def _keys(sheet: Sheet) -> list[RunKey]:
    def column(role: str, default: str, read: Callable[[str], str | int | None] = str) -> list:
        tidy = cache(lambda cell: read(name) if (name := one_line(from_csv(cell))) else None)
        cells = sheet.columns.get(role) or [default] * len(sheet.lines)
        values = list(map(tidy, cells))
        if None in values:
            row = values.index(None)
            fault = f"is '{cells[row]}', which is not a whole number" if cells[row] else "is empty"
            raise InputError(f"{sheet.path}:{sheet.lines[row]}: the {role} {fault}. Correct it, or remove the row.")
        return values

    tasks = column("task", sheet.path.stem, task_named)
    if "domain" in sheet.columns:
        joined = cache(lambda domain, task: task if task in TASKS else task_named(f"{domain}-{task}"))
        tasks = list(map(joined, column("domain", ""), tasks))
    return list(
        map(
            RunKey,
            tasks,
            column("background", "clean", lambda name: fold(name) if fold(name) in BUILT_IN_BACKGROUNDS else name),
            column("method", sheet.path.parent.name or "scores"),
            column("seed", "0", lambda name: int(match[1]) if (match := _SEED.fullmatch(name)) else None),
        )
    )
