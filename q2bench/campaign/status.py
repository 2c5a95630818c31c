"""Where each run of a results folder stands, and how long the rest will take."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from statistics import fmean

from q2bench.campaign.slurm import client
from q2bench.campaign.workers.run_lock import Claims
from q2bench.config import RunKey
from q2bench.errors import InputError
from q2bench.results import (
    LOG,
    PLAN,
    RECORD,
    Status,
    UnreachableRecordError,
    key_of_folder,
    read_plan,
    read_record,
    read_summary,
)
from q2bench.suite.departures import Departure, Kind, sentences
from q2bench.suite.stored import StoredCell, StoredSuite


class Standing(StrEnum):
    FINISHED = "finished"
    RUNNING = "running"
    QUEUED = "queued"
    INTERRUPTED = "interrupted"
    NOT_STARTED = "not started"
    DIVERGED = "diverged"
    FAILED = "failed"
    OUTDATED = "outdated"
    """It was not made as the suite now says."""
    DAMAGED = "damaged"
    UNREADABLE = "unreadable"


NO_MORE_TRAINING = (Standing.FINISHED, Standing.DIVERGED, Standing.DAMAGED, Standing.UNREADABLE)


@dataclass
class RunStatus:
    key: RunKey
    standing: Standing
    step: int = 0
    last_step: int | None = None
    seconds: float = 0.0
    seconds_left: float | None = None
    detail: str = ""


@dataclass(frozen=True)
class SuiteStatus:
    folder: Path
    runs: list[RunStatus]
    notes: list[str]

    @property
    def unfinished(self) -> list[RunStatus]:
        return [run for run in self.runs if run.standing not in NO_MORE_TRAINING]

    @property
    def running(self) -> int:
        return sum(run.standing == Standing.RUNNING for run in self.runs)

    @property
    def seconds_left(self) -> float | None:
        """With as many at once as are running now, or else one at a time. None until some run has a pace."""
        left = [run.seconds_left for run in self.unfinished if run.seconds_left is not None]
        if len(left) < len(self.unfinished):
            return None
        return max(sum(left) / max(1, self.running), *left, 0)


def read_status(path: Path, all_runs: bool = False) -> list[SuiteStatus]:
    """`path` is a suite's folder, a folder of those, or a folder inside one. Nothing is written."""
    if not path.is_dir():
        cause = "this is a file" if path.exists() else "there is no such folder"
        raise InputError(f"{path}: {cause}. Give the folder that `q2bench run` wrote to, such as results.")
    real = path.resolve()
    for depth, folder in enumerate([path, *real.parents][: len(RunKey._fields) + 1]):
        if (folder / PLAN).exists():
            return [_suite_status(folder, real.parts[len(real.parts) - depth :], all_runs)]
    # A copy may have left the plans behind.
    plans = sorted(plan.parent for plan in path.glob(f"*/{PLAN}"))
    folders = plans or [folder for folder in (path, *_subfolders(path)) if any(_keys_on_disk(folder))]
    if not folders:
        raise InputError(f"{path} holds no results. Start `q2bench run` first, or give its --results folder.")
    return [_suite_status(folder, (), all_runs) for folder in folders]


def _suite_status(folder: Path, within: tuple[str, ...], all_runs: bool) -> SuiteStatus:
    notes, planned, stored, queued = [], [], None, {}
    try:
        stored = None if all_runs else StoredSuite.read(folder)
        planned = stored.keys if stored else read_plan(folder)
    except InputError as error:
        notes.append(str(error))
    try:
        queued = client.queued_runs(folder) if client.is_installed() else {}
    except InputError as error:
        notes.append(f"Slurm's queue is not shown. {error}")
    owner_of = Claims(folder).owners()
    keys = list(dict.fromkeys([*planned, *_keys_on_disk(folder)]))
    keys = [key for key in keys if tuple(str(key).split("/")[: len(within)]) == within]
    if stored:
        notes += sentences((Departure(key, Kind.TAKEN_OUT) for key in keys if not stored.has(key)), planned)
        keys = list(filter(stored.has, keys))
    cells = stored.cells if stored else {}
    runs = [_run_status(folder, key, cells.get(key[:3]), owner_of(key), queued.get(key)) for key in keys]
    _estimate(runs)
    return SuiteStatus(folder, runs, notes)


def _run_status(
    folder: Path, key: RunKey, cell: StoredCell | None, host: str | None, job: client.Queued | None
) -> RunStatus:
    run, record = RunStatus(key, Standing.NOT_STARTED), folder / str(key) / RECORD
    if record.exists():
        try:
            run = _recorded_status(key, record, cell)
        except InputError as error:
            standing = Standing.UNREADABLE if isinstance(error, UnreachableRecordError) else Standing.DAMAGED
            return RunStatus(key, standing, detail=str(error))
    if run.standing == Standing.FAILED and record.with_name(LOG).exists():
        run.detail = f"{run.detail} (see {record.with_name(LOG)})".lstrip()
    if run.standing not in NO_MORE_TRAINING:
        if host:
            run.standing, run.detail = Standing.RUNNING, f"on {host}" + (f", job {job.job}" if job else "")
        elif job and run.standing != Standing.FAILED:
            run.standing, run.detail = Standing.QUEUED, f"job {job.job}"
    return run


def _recorded_status(key: RunKey, file: Path, cell: StoredCell | None) -> RunStatus:
    status, step, last_step, seconds, reason, identity = read_summary(file)
    if cell:
        is_in_doubt = identity != cell.identity or step > cell.last_step
        if is_in_doubt and (objection := cell.objection(read_record(file))):
            return RunStatus(key, Standing.OUTDATED, detail=objection)
        status, last_step = cell.status_of(status, step), cell.last_step
        if status == Status.FINISHED and step > last_step:
            step, seconds, reason = last_step, seconds * last_step / step, f"it went on to step {step:,}"
    # A killed run's record still says that it is running. Only a claim shows that it is.
    standing = Standing.INTERRUPTED if status == Status.RUNNING else Standing(status)
    return RunStatus(key, standing, step, last_step, seconds, detail=reason)


def _estimate(runs: list[RunStatus]) -> None:
    """A run keeps its own pace so far. One without is given the mean length of the runs that are most like it."""

    def kinds(key: RunKey) -> list[tuple[str, ...]]:
        return [key[:3], (key.task, key.method), (key.method,), ()]

    lengths: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for run in runs:
        if run.step and run.last_step and run.seconds and run.standing != Standing.DIVERGED:
            length = run.seconds * run.last_step / run.step
            run.seconds_left = max(0, length - run.seconds)
            for kind in kinds(run.key):
                lengths[kind].append(length)
    means = {kind: fmean(found) for kind, found in lengths.items()}
    for run in runs:
        if run.standing in NO_MORE_TRAINING:
            run.seconds_left = None
        elif run.seconds_left is None:
            run.seconds_left = next((means[kind] for kind in kinds(run.key) if kind in means), None)


def _keys_on_disk(folder: Path) -> Iterator[RunKey]:
    for task in _subfolders(folder):
        yield from filter(None, (key_of_folder(file.parent) for file in sorted(task.glob(f"*/*/seed-*/{RECORD}"))))


def _subfolders(folder: Path) -> list[Path]:
    return sorted(Path(entry) for entry in os.scandir(folder) if entry.is_dir() and not entry.name.startswith("."))
