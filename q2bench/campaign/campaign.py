"""`q2bench run`, from a resolved suite to trained runs."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from q2bench.campaign.machine import budget, cards, compiling
from q2bench.campaign.machine.allocation import Request, usable_cards
from q2bench.campaign.machine.tuning import Tuner
from q2bench.campaign.plan import PlannedRun, inspect, refuse_conflicts, remove_leftovers, supersede
from q2bench.campaign.preflight import Preflight, choose_backend
from q2bench.campaign.store_suite import store_suite
from q2bench.campaign.workers import scheduler
from q2bench.campaign.workers.job import Job
from q2bench.campaign.workers.run_lock import Claims
from q2bench.clips.store import clip_set_path, open_clip_set
from q2bench.config import RunSpec
from q2bench.envs.gl import NO_RENDERING, Backend
from q2bench.errors import InputError
from q2bench.suite.resolve import Suite
from q2bench.training.process import Machine


@dataclass(frozen=True)
class Campaign:
    suite: Suite
    folder: Path
    backgrounds: Path
    clip_hashes: Mapping[str, str]
    runs: list[PlannedRun]
    overwrite: bool

    @classmethod
    def plan(cls, suite: Suite, results: Path, backgrounds: Path, overwrite: bool, dry_run: bool) -> "Campaign":
        """Reads, and writes nothing. A dry run does without clip sets that are not there yet."""
        if results.exists() and not results.is_dir():
            raise InputError(f"--results {results}: this is a file. Give a folder.")
        names = sorted({name for spec in suite.runs for name in spec.clip_set_names})
        present = [name for name in names if not dry_run or clip_set_path(backgrounds, name).exists()]
        clip_hashes = {name: open_clip_set(backgrounds, name).hash for name in present}
        folder = results / suite.name
        # --overwrite replaces damaged records, so it looks at all of each.
        runs = [inspect(spec, folder, clip_hashes, with_training=overwrite).without_training() for spec in suite.runs]
        if not overwrite and not dry_run:
            refuse_conflicts(runs)
        return cls(suite, folder, backgrounds, clip_hashes, runs, overwrite)

    @property
    def missing_clip_sets(self) -> list[str]:
        return sorted({name for run in self.runs for name in run.spec.clip_set_names} - self.clip_hashes.keys())

    @property
    def to_supersede(self) -> list[PlannedRun]:
        return [run for run in self.runs if run.needs_overwrite and self.overwrite]

    @property
    def blocked(self) -> list[PlannedRun]:
        return [run for run in self.runs if run.needs_overwrite and not self.overwrite]

    @property
    def to_train(self) -> list[PlannedRun]:
        return [run for run in self.runs if not run.is_done and (self.overwrite or not run.needs_overwrite)]

    def choose_backend(self) -> Backend:
        return choose_backend([run.spec for run in self.to_train])

    def preflight(self, backend: Backend) -> cards.Torch:
        """Try each task and each of the user's methods."""
        one_of_each_cell = list({run.spec.key[:3]: run.spec for run in self.to_train}.values())
        return Preflight(self.suite.path, one_of_each_cell, backend).in_child()

    def check_machine(
        self,
        request: Request,
        say: Callable[[str], None] = lambda text: None,
        while_waiting: Callable[[], None] = lambda: None,
        measures: bool = True,
    ) -> list[Machine]:
        """Returns a slot for each run that may train at once."""
        backend = self.choose_backend()
        if usable := usable_cards(request, self.preflight(backend), say):
            return Tuner(request, self.suite.runs, usable, backend, say, while_waiting, measures).slots()
        slots = request.slots(self.suite.runs, [], backend)
        if request.compiling == "on" and (lack := compiling.lack_of_compiler(slots[0])):
            raise InputError(f"--compile on: {lack}. --compile auto trains eagerly instead.")
        return slots

    def machine_for(self, spec: RunSpec, slot: Machine) -> Machine:
        return compiling.if_it_repays(spec, slot, self._kinds_that_repay[slot.gpu is not None])

    @cached_property
    def _kinds_that_repay(self) -> dict[bool, set[str]]:
        return {on_gpu: compiling.kinds_that_repay(self.suite.runs, on_gpu) for on_gpu in (False, True)}

    def check_space(self, slots: list[Machine]) -> None:
        """Runs that another command holds are its concern."""
        owner_of = Claims(self.folder).owners()
        if runs := [run for run in self.to_train if not owner_of(run.spec.key)]:
            budget.require_memory(runs, [self.machine_for(runs[0].spec, slot) for slot in slots])
            budget.require_disk(runs, len(slots), self.folder)

    def mark_failed(self, reason: str) -> None:
        """For runs that could not even start."""
        for run in self.to_train:
            self._job(run, Machine("cpu", 1, NO_RENDERING)).mark_failed(reason)

    def set_up(self) -> None:
        store_suite(self.suite, self.folder, self.backgrounds, self.clip_hashes)
        supersede(self.to_supersede, self.clip_hashes)
        remove_leftovers(self.runs, self.clip_hashes)

    def train(
        self, slots: list[Machine], watcher: scheduler.Watcher, stop: threading.Event, stall_seconds: float
    ) -> None:
        scheduler.Scheduler(slots, self._job, watcher, stop, stall_seconds).train(self.to_train)

    def debug(self, machine: Machine, watcher: scheduler.Watcher) -> None:
        scheduler.run_in_this_process(self.to_train, machine, self._job, watcher)

    def _job(self, run: PlannedRun, machine: Machine) -> Job:
        return Job(run, self.backgrounds, self.clip_hashes, self.machine_for(run.spec, machine))
