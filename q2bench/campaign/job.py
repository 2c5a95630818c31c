"""One run as a process carries it out: claim it, train it, and say how it ended."""

import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from filelock import Timeout

from q2bench.campaign.plan import PlannedRun, State, inspect
from q2bench.clips.store import ClipSet, clip_set_path, open_clip_set
from q2bench.errors import InputError
from q2bench.results import CHECKPOINT, RECORD, Record, Status, write_record
from q2bench.training import process
from q2bench.training.process import Machine
from q2bench.training.progress import Progress, Supervisor


class Outcome(StrEnum):
    FINISHED = "finished"
    DIVERGED = "diverged"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    ELSEWHERE = "taken by another command"


class Ending(NamedTuple):
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class Job:
    run: PlannedRun
    backgrounds: Path
    clip_hashes: Mapping[str, str]
    machine: Machine

    def __call__(self, send: Callable[[Any], None], stop: threading.Event) -> None:
        """The task of a child process."""
        try:
            send(self.carry_out(send, stop))
        except Exception as error:
            traceback.print_exc()
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            send(Ending(Outcome.FAILED, f"{kind}{error}"))

    def carry_out(self, tell: Callable[[Progress], None], stop: threading.Event) -> Ending:
        with ExitStack() as claim:
            try:
                claim.enter_context(self.run.lock())
            except Timeout:
                return Ending(Outcome.ELSEWHERE)
            # Another command may have worked on it since it was planned.
            run = self._inspect()
            if run.is_done:
                return Ending(Outcome(run.state))
            if run.needs_overwrite:
                raise InputError(f"{run.folder} has changed since the campaign started. Run the command again.")
            return self._train(run, Supervisor(tell, stop))

    def mark_failed(self) -> None:
        """Called by the parent, since a run that was killed cannot say so itself."""
        with suppress(Timeout, OSError), self.run.lock():
            run = self._inspect()
            if run.state in (State.NEW, State.UNFINISHED):
                write_record(replace(self._record_of(run), status=Status.FAILED), run.folder / RECORD)

    def _train(self, run: PlannedRun, supervisor: Supervisor) -> Ending:
        record, machine = self._record_of(run), self.machine
        if record.provenance and (run.folder / CHECKPOINT).exists():
            # The thread count changes the order of sums, and with it the last bits.
            machine = replace(machine, threads=record.provenance[-1]["threads"])
        process.prepare(machine)
        from q2bench.training.loop import train

        record.provenance.append(
            {"started": datetime.now(UTC).isoformat(timespec="seconds"), **process.provenance(machine)}
        )
        clip_sets = {name: self._open(name) for name in run.spec.clip_set_names}
        train(run.spec, record, run.folder, clip_sets, machine.device, supervisor)
        return Ending(Outcome(record.status), "" if record.status == Status.FINISHED else f"at step {record.step:,}")

    def _inspect(self) -> PlannedRun:
        return inspect(self.run.spec, self.run.suite_folder, self.clip_hashes, with_training=True)

    def _record_of(self, run: PlannedRun) -> Record:
        spec = run.spec
        if run.record:
            return replace(run.record, config=spec.config())
        return Record(spec.key, spec.config(), spec.identity(self.clip_hashes))

    def _open(self, name: str) -> ClipSet:
        clips = open_clip_set(self.backgrounds, name)
        if clips.hash != self.clip_hashes[name]:
            path = clip_set_path(self.backgrounds, name)
            raise InputError(f"{path} has changed since the campaign started. Put the earlier set back.")
        return clips
