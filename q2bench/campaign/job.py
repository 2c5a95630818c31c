"""One run as a process carries it out: claim it, train it, and say how it ended."""

import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from q2bench.campaign.claim import ClaimedError
from q2bench.campaign.plan import PlannedRun, State, inspect
from q2bench.clips.store import ClipSet, clip_set_path, open_clip_set
from q2bench.errors import InputError
from q2bench.files import is_lack_of_space, remove_drafts
from q2bench.results import RECORD, Record, Status, has_checkpoint, write_record
from q2bench.training import process
from q2bench.training.process import Machine
from q2bench.training.progress import Progress, Supervisor


class Outcome(StrEnum):
    FINISHED = "finished"
    DIVERGED = "diverged"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    NO_SPACE = "stopped by a full disk"
    ELSEWHERE = "with another command"


class Ending(NamedTuple):
    outcome: Outcome
    detail: str = ""
    may_pass: bool = False
    """The cause lay in the machine rather than the run, so another attempt may do better."""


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
            send(_ending_of(error))  # Before the log, which may be on the disk that is full.
            traceback.print_exc()

    def carry_out(self, tell: Callable[[Progress], None], stop: threading.Event) -> Ending:
        with suppress(ClaimedError), self.run.claims.hold(self.run.spec.key, on_loss=stop.set) as confirm:
            # Another command may have worked on it since it was planned.
            run = self._inspect()
            if run.is_done:
                return Ending(Outcome(run.state), "by another command")
            if run.needs_overwrite:
                raise InputError(f"{run.detail}. --overwrite trains this run anew.")
            remove_drafts(run.folder)
            try:
                return self._train(run, Supervisor(tell, stop, confirm))
            except OSError:
                confirm()  # Whoever takes a run over removes the drafts of its last owner.
                raise
        return Ending(Outcome.ELSEWHERE)

    def mark_failed(self, reason: str) -> None:
        """Called by the parent, since a run that was killed cannot say so itself."""
        with suppress(ClaimedError, OSError), self.run.claims.hold(self.run.spec.key):
            run = self._inspect()
            record = self._record_of(run)
            # A finished run that could not be continued is still finished.
            if run.state in (State.NEW, State.UNFINISHED) and record.status != Status.FINISHED:
                write_record(replace(record, status=Status.FAILED, reason=reason), run.folder / RECORD)

    def _train(self, run: PlannedRun, supervisor: Supervisor) -> Ending:
        record, machine = self._record_of(run), self.machine
        last_start = record.provenance[-1] if record.provenance and has_checkpoint(run.folder) else None
        if last_start and last_start["device"] == machine.device == "cpu":
            # The thread count changes the order of sums, and with it the last bits.
            machine = replace(machine, threads=last_start["threads"])
        started = datetime.now(UTC).isoformat(timespec="seconds")
        print(f"{started}: starting on {machine.device}.")
        process.prepare(machine)
        from q2bench.training.loop import train

        record.provenance.append({"started": started, **process.provenance(machine)})
        clip_sets = {name: self._open(name) for name in run.spec.clip_set_names}
        train(run.spec, record, run.folder, clip_sets, machine, supervisor)
        if record.status == Status.FINISHED:
            return Ending(Outcome.FINISHED)
        detail = ": ".join(filter(None, [f"at step {record.step:,}", record.reason]))
        return Ending(Outcome(record.status), detail, may_pass=record.status == Status.INTERRUPTED)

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


def _ending_of(error: Exception) -> Ending:
    if is_lack_of_space(error):
        return Ending(Outcome.NO_SPACE)
    if isinstance(error, InputError):
        return Ending(Outcome.FAILED, str(error))
    kind = type(error).__name__
    # torch's OutOfMemoryError and AcceleratorError are known by name, so that this module needs no torch.
    may_pass = isinstance(error, OSError | MemoryError) or kind in ("OutOfMemoryError", "AcceleratorError")
    return Ending(Outcome.FAILED, f"{kind}: {error}", may_pass)
