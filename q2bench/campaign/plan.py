"""Comparing a suite with its results folder: what is done, what is left, and what stands in the way."""

import hashlib
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from filelock import FileLock, Timeout

from q2bench.config import RunSpec
from q2bench.errors import InputError
from q2bench.files import written_aside
from q2bench.results import CHECKPOINT, RECORD, DamagedRecordError, Record, Status, read_record, write_plan
from q2bench.suite.resolve import Suite

CONFLICTS_SHOWN = 5


class State(StrEnum):
    NEW = "new"
    UNFINISHED = "unfinished"
    FINISHED = "finished"
    DIVERGED = "diverged"
    TOO_SHORT = "too short"
    """Finished at a lower `train.steps`, with no checkpoint to go on from."""
    DIFFERENT = "different"
    DAMAGED = "damaged"


@dataclass(frozen=True)
class PlannedRun:
    spec: RunSpec
    suite_folder: Path
    state: State
    record: Record | None = None
    detail: str = ""

    @property
    def folder(self) -> Path:
        return self.suite_folder / str(self.spec.key)

    @property
    def is_done(self) -> bool:
        return self.state in (State.FINISHED, State.DIVERGED)

    @property
    def needs_overwrite(self) -> bool:
        return self.state in (State.TOO_SHORT, State.DIFFERENT, State.DAMAGED)

    def lock(self) -> FileLock:
        """Held by whoever trains or moves this run. The system releases it when its holder dies."""
        name = hashlib.sha256(str(self.spec.key).encode()).hexdigest()[:32]
        return FileLock(self.suite_folder / ".locks" / name, timeout=0)


def inspect(
    spec: RunSpec, suite_folder: Path, clip_hashes: Mapping[str, str], with_training: bool = False
) -> PlannedRun:
    folder = suite_folder / str(spec.key)
    if not (folder / RECORD).exists():
        if (folder / CHECKPOINT).exists():
            return PlannedRun(spec, suite_folder, State.DAMAGED, detail=f"{folder} has a checkpoint but no {RECORD}")
        return PlannedRun(spec, suite_folder, State.NEW)
    try:
        record = read_record(folder / RECORD, with_training)
    except DamagedRecordError as error:
        return PlannedRun(spec, suite_folder, State.DAMAGED, detail=str(error))

    if record.step == 0 and not (folder / CHECKPOINT).exists():
        return PlannedRun(spec, suite_folder, State.NEW)  # It never trained, so there is nothing to protect.

    # A dry run may lack the clip set, and then takes the record's word for it.
    hashes = {spec.background.source: record.identity["background_source"], **clip_hashes}
    if differences := record.differences(spec.identity(hashes), spec.config()):
        detail = "; ".join(f"{key} was {_short(was)}, now {_short(now)}" for key, (was, now) in differences.items())
        return PlannedRun(spec, suite_folder, State.DIFFERENT, record, detail)
    last_step = spec.settings.agent_steps * spec.settings.env.action_repeat
    if record.step > last_step or (record.status == Status.FINISHED and record.step == last_step):
        state = State.FINISHED
    elif record.status == Status.DIVERGED:
        state = State.DIVERGED
    elif record.status == Status.FINISHED and not (folder / CHECKPOINT).exists():
        detail = f"it ended at step {record.step:,} without train.keep_checkpoint, so it cannot go on to {last_step:,}"
        return PlannedRun(spec, suite_folder, State.TOO_SHORT, record, detail)
    else:
        state = State.UNFINISHED
    return PlannedRun(spec, suite_folder, state, record)


def refuse_conflicts(runs: list[PlannedRun]) -> None:
    conflicts = [run for run in runs if run.state in (State.DIFFERENT, State.TOO_SHORT)]
    if not conflicts:
        return
    lines = [f"{run.spec.key}: {run.detail}" for run in conflicts[:CONFLICTS_SHOWN]]
    lines += [f"and {len(conflicts) - CONFLICTS_SHOWN} more"] if len(conflicts) > CONFLICTS_SHOWN else []
    raise InputError(
        "\n  ".join([f"{conflicts[0].suite_folder} holds runs that were made differently:", *lines])
        + "\nGive the suite or the method another name, choose other --results, or replace just these runs with "
        "--overwrite, which keeps them in .superseded/."
    )


def set_up_folder(suite: Suite, suite_folder: Path, superseded: list[PlannedRun]) -> None:
    """Record the plan and the users' method files, and move the runs to be replaced out of the way."""
    write_plan(suite_folder, suite.all_keys)
    for code in {spec.code for spec in suite.runs}:
        if code.source is not None:
            name = Path(code.use.rpartition(":")[0]).name
            with written_aside(suite_folder / "methods" / code.version[:12] / name) as draft:
                draft.write_bytes(code.source)
    if not superseded:
        return
    (suite_folder / ".superseded").mkdir(exist_ok=True)
    attic = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=suite_folder / ".superseded"))
    attic.chmod(suite_folder.stat().st_mode)
    for run in superseded:
        try:
            with run.lock():
                (attic / str(run.spec.key)).parent.mkdir(parents=True, exist_ok=True)
                run.folder.rename(attic / str(run.spec.key))
        except Timeout as error:
            raise InputError(f"{run.folder} is being trained by another command. Stop that one first.") from error


def _short(value: object) -> str:
    """Hashes are cut to what tells them apart."""
    return f"{value[:12]}…" if isinstance(value, str) and len(value) == 64 else str(value)
