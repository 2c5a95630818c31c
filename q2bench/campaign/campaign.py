"""From a resolved suite to trained runs: all that `q2bench run` does on this machine."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path

from q2bench.agent.compile.paths import UpdatePath
from q2bench.backgrounds.clips.store import clip_set_path, open_clip_set, refuse_seen_clips
from q2bench.campaign.machine import budget, compiling, gpus
from q2bench.campaign.machine.allocation import cpu_slots, gpu_slots
from q2bench.campaign.machine.renderers import with_renderers
from q2bench.campaign.machine.request import Request
from q2bench.campaign.plan import PlannedRun, inspect, refuse_conflicts, reopen, supersede
from q2bench.campaign.preflight import try_out
from q2bench.campaign.watcher import Watcher
from q2bench.campaign.workers import scheduler
from q2bench.campaign.workers.group import ask
from q2bench.campaign.workers.job import DISK_FULL, Job
from q2bench.config.run_spec import RunKey
from q2bench.envs import gl
from q2bench.errors import Exit, InputError, file_errors, require_linux
from q2bench.results.folder import SuiteFolder, refuse_half_renamed
from q2bench.results.inputs import UNKNOWN, with_inputs
from q2bench.results.locks import Leases
from q2bench.results.record import Status
from q2bench.results.store_suite import store_suite, with_stored_versions
from q2bench.suite.assignments import NAME_RUNS
from q2bench.suite.resolve import Suite, load_suite
from q2bench.training.process import Machine
from q2bench.utils.names import counted


@dataclass(frozen=True)
class Campaign:
    suite: Suite
    folder: Path
    backgrounds: Path
    clip_hashes: Mapping[str, str]
    runs: list[PlannedRun]
    overwrite: bool
    rerun_diverged: bool = False

    @classmethod
    def plan(
        cls,
        suite: Suite,
        results: str | Path = "results",
        backgrounds: str | Path = "backgrounds",
        overwrite: bool = False,
        dry_run: bool = False,
        rerun_diverged: bool = False,
    ) -> "Campaign":
        """Reads, and writes nothing. A dry run does without clip sets that are not there yet."""
        results, backgrounds = Path(results), Path(backgrounds)
        if results.exists() and not results.is_dir():
            raise InputError(f"--results {results}: this is a file. Give a folder.")
        names = sorted({name for spec in suite.runs for name in spec.clip_set_names})
        present = [name for name in names if not dry_run or clip_set_path(backgrounds, name).exists()]
        clip_sets = {name: open_clip_set(backgrounds, name) for name in present}
        clip_hashes = {name: clips.hash for name, clips in clip_sets.items()}
        for sources in {(spec.background.source, each.source) for spec in suite.runs for each in spec.eval_backgrounds}:
            refuse_seen_clips(*sources, clip_sets)
        folder = results / suite.name
        refuse_half_renamed(folder)
        suite = replace(suite, runs=with_inputs(with_stored_versions(suite.runs, folder), folder, dry_run))
        runs = []
        for spec in suite.runs:
            run = inspect(spec, folder, clip_hashes, with_training=overwrite)  # --overwrite must find any damage.
            if run.record:
                run.record.train.clear()  # Most of a record, and of no use to a plan.
            runs.append(run)
        if not overwrite and not dry_run:
            refuse_conflicts(runs)
        return cls(suite, folder, backgrounds, clip_hashes, runs, overwrite, rerun_diverged)

    @property
    def missing_clip_sets(self) -> list[str]:
        return sorted({name for run in self.runs for name in run.spec.clip_set_names} - self.clip_hashes.keys())

    @property
    def missing_inputs(self) -> bool:
        inputs = (each for run in self.runs for each in (run.spec.start, run.spec.data, run.spec.probe_data))
        return any(each.hash == UNKNOWN for each in inputs if each)

    @property
    def to_supersede(self) -> list[PlannedRun]:
        return [run for run in self.runs if run.needs_overwrite and self.overwrite]

    @property
    def blocked(self) -> list[PlannedRun]:
        return [run for run in self.runs if run.needs_overwrite and not self.overwrite]

    @property
    def to_train(self) -> list[PlannedRun]:
        left = (run for run in self.runs if not self._is_done(run))
        return [run for run in left if self.overwrite or not run.needs_overwrite]

    def _is_done(self, run: PlannedRun) -> bool:
        return run.status.is_done and not (self.rerun_diverged and run.status == Status.DIVERGED)

    def train(self, request: Request | None = None, watcher: Watcher | None = None) -> dict[RunKey, Status]:
        """Train what is left, and return where each run stands. Ctrl-C is raised again once the runs have saved."""
        require_linux("training")
        if self.missing_clip_sets or self.missing_inputs:
            raise InputError("this plan is a dry run's, which lacks clip sets or data. Plan again without dry_run.")
        request, watcher = request or Request(), watcher or Watcher()
        with file_errors("--results", self.folder.parent):
            slots = self.check_machine(request, watcher.warn) if self.to_train else []
            if request.check_space and (ours := self.unleased()):
                budget.require_memory(ours, slots)
                budget.require_disk(ours, len(slots), self.folder)
            self.set_up(watcher)
        with nullcontext(threading.Event()) if request.debug else scheduler.stop_on_signals() as stop:
            return self.train_in(slots, request, watcher, stop)

    def describe(self, watcher: Watcher) -> None:
        done, total = sum(map(self._is_done, self.runs)), counted(len(self.runs), "run")
        watcher.say(f"{self.suite.name}: {total}, {len(self.to_train):,} to train, {done:,} done.")
        if self.to_supersede:
            kinds = ", ".join(f"{n} {state}" for state, n in Counter(run.status for run in self.to_supersede).items())
            watcher.warn(f"Trained again, with the earlier run kept in {self.folder / '.superseded'}: {kinds}.")
        if self.blocked:
            watcher.warn(f"{counted(len(self.blocked), 'run')} can be trained only with --overwrite.")
        for notice in budget.replay_notices([run.spec for run in self.to_train]):
            watcher.say(notice)

    def scores_due(self) -> dict[str, list[RunKey]]:
        """For each background that `eval.backgrounds` has gained or changed, the finished runs that lack its score."""
        due = defaultdict(list)
        if folders := [run.folder for run in self.runs if run.spec.eval_backgrounds]:
            for each in SuiteFolder(self.folder, folders).exclusions:
                if each.background and each.status == Status.NOT_STARTED:
                    due[each.background].append(each.key)
        return due

    def probes_due(self) -> list[RunKey]:
        """The runs that had finished before the suite asked for these probes."""
        return [
            run.spec.key
            for run in self.runs
            if run.status == Status.FINISHED and run.record and (data := run.spec.probe_data)
            if run.record.eval.probed_on != data.hash
        ]

    def choose_backend(self) -> gl.Backend:
        return gl.choose() if any(run.spec.needs_gl for run in self.to_train) else gl.NO_RENDERING

    def preflight(self, backend: gl.Backend) -> gpus.TorchBuild:
        """Try each task and each of the user's methods."""
        one_of_each_cell = list({run.spec.key[:3]: run.spec for run in self.to_train}.values())
        return ask(partial(try_out, self.suite.path, one_of_each_cell, self.backgrounds, backend))

    def check_machine(self, request: Request, warn: Callable[[str], None]) -> list[Machine]:
        """Returns a slot for each run that may train at once."""
        if request.debug:  # A compiled loss stops at no breakpoint.
            request = replace(request, jobs=1, compiling="on" if request.compiling == "on" else "off")
        backend = self.choose_backend()
        usable = gpus.usable_gpus(request, self.preflight(backend), warn)
        if not usable:
            return cpu_slots(request, self.suite.runs, backend)
        usable = with_renderers(usable, backend, self.to_train[0].spec.settings.env, warn)
        return gpu_slots(request, self.suite.runs, usable)

    def job(self, request: Request, run: PlannedRun, slot: Machine) -> Job:
        """It tries the slot's fastest path only if compiling was asked for, or is worthwhile."""
        is_worthwhile = compiling.kind_of(run.spec) in self._kinds_worth_compiling[slot.gpu is not None]
        path = slot.path if is_worthwhile or request.compiling == "on" else UpdatePath.EAGER
        return Job(run, self.backgrounds, self.clip_hashes, replace(slot, path=path), request.debug)

    @cached_property
    def _kinds_worth_compiling(self) -> dict[bool, set[str]]:
        return {on_gpu: compiling.kinds_worth_compiling(self.suite.runs, on_gpu) for on_gpu in (False, True)}

    def unleased(self) -> list[PlannedRun]:
        """The runs to train that no other command is training now."""
        owner_of = Leases(self.folder).owners()
        return [run for run in self.to_train if not owner_of(run.spec.key)]

    def set_up(self, watcher: Watcher | None = None) -> None:
        store_suite(self.suite, self.folder, self.backgrounds, self.clip_hashes)
        supersede(self.to_supersede, self.clip_hashes)
        reopen([run for run in self.to_train if run.status == Status.DIVERGED])
        if watcher:
            self.describe(watcher)
            for run in self.blocked:
                watcher.say(run.detail, "red")

    def train_in(
        self, slots: list[Machine], request: Request, watcher: Watcher, stop: threading.Event
    ) -> dict[RunKey, Status]:
        make_job = partial(self.job, request)
        with watcher.following([run.spec for run in self.to_train]):
            if slots:
                watcher.describe(slots)
            if request.debug:
                for run in self.to_train:  # With nothing caught, so that a debugger reaches the code at fault.
                    watcher.started(run.spec.key)
                    ending = make_job(run, slots[0]).carry_out(partial(watcher.heard, run.spec.key), stop)
                    watcher.ended(run.spec.key, ending)
            else:
                scheduler.Scheduler(slots, make_job, watcher, stop, request.stall_seconds).train(self.to_train)
        endings = watcher.endings()
        if any(row.ending == DISK_FULL for row in watcher.rows.values()):
            remedy = "The records and the last checkpoints are whole. Make room, then run the same command to resume."
            watcher.say(f"Stopped: the disk or your quota is full at {self.folder}. {remedy}", "red")
        elif stop.is_set():
            watcher.say("Stopped. Run the same command to resume.")
            raise KeyboardInterrupt
        elif len(endings) < len(self.to_train):
            remedy = "Nothing is lost: once one works, run the same command."
            watcher.say(f"Stopped: no GPU is left to train on. {remedy}", "red")
        return {run.spec.key: run.status for run in self.runs} | endings


def needed_suites(suite: Suite, backgrounds: Path) -> list[Suite]:
    """Those that its runs name by their files, to be trained before it. Only their runs on those tasks are taken."""
    found = []
    for name, path in suite.resolver.named_files.items() if suite.resolver else ():
        tasks = {spec.key.task for spec in suite.runs if name in attrgetter(*NAME_RUNS)(spec.settings)}
        if not tasks:  # A later setting replaced it, or `--only` left its runs out.
            continue
        needed = load_suite(str(path), backgrounds=backgrounds)
        if needed.name == suite.name or (needed.resolver and needed.resolver.named_files):
            raise InputError(f"{path} names a suite's file in its turn. Run it yourself, and name it here as {name}.")
        found.append(replace(needed, runs=[spec for spec in needed.runs if spec.key.task in tasks] or needed.runs))
    return found


def exit_status(runs: Mapping[RunKey, Status]) -> Exit:
    """A run that is still running is another command's concern."""
    return Exit.DONE if all(each.is_done or each == Status.RUNNING for each in runs.values()) else Exit.RUN_FAILED
