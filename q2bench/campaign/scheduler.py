"""Training runs in order, as many at once as there are slots."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from typing import Protocol

from q2bench.campaign.child import GRACE_SECONDS, Child
from q2bench.campaign.job import Ending, Job, Outcome
from q2bench.campaign.plan import PlannedRun
from q2bench.config import RunKey
from q2bench.results import LOG
from q2bench.training.process import Machine
from q2bench.training.progress import Progress

POLL_SECONDS = 0.2
JobMaker = Callable[[PlannedRun, Machine], Job]


class Watcher(Protocol):
    def started(self, key: RunKey) -> None: ...
    def progressed(self, key: RunKey, progress: Progress) -> None: ...
    def ended(self, key: RunKey, ending: Ending) -> None: ...
    def stopping(self) -> None: ...


@dataclass
class Worker:
    job: Job
    child: Child
    ending: Ending | None = None


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """An event that Ctrl-C, SIGTERM or a closed terminal sets. A signal that is ignored, as under nohup, stays so."""
    stop = threading.Event()
    caught = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in caught}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def run_in_processes(
    runs: list[PlannedRun], slots: list[Machine], make_job: JobMaker, watcher: Watcher, stop: threading.Event
) -> None:
    queue, free = deque(runs), deque(slots)
    workers: list[Worker] = []
    deadline = None
    while workers or (queue and not stop.is_set()):
        while queue and free and not stop.is_set():
            workers.append(_start(make_job(queue.popleft(), free.popleft())))
            watcher.started(workers[-1].job.run.spec.key)
        if stop.is_set() and deadline is None:
            deadline = time.monotonic() + GRACE_SECONDS
            for worker in workers:
                worker.child.process.terminate()
            watcher.stopping()
        if deadline and time.monotonic() > deadline:
            for worker in workers:
                worker.child.process.kill()

        ready = wait([worker.child.channel for worker in workers], POLL_SECONDS)
        for worker in [worker for worker in workers if worker.child.channel in ready]:
            message = worker.child.receive()
            if isinstance(message, Progress):
                watcher.progressed(worker.job.run.spec.key, message)
            elif isinstance(message, Ending):
                worker.ending = message
            else:
                workers.remove(worker)
                free.append(worker.job.machine)
                watcher.ended(worker.job.run.spec.key, _conclude(worker, stop.is_set()))


def run_in_this_process(runs: list[PlannedRun], machine: Machine, make_job: JobMaker, watcher: Watcher) -> None:
    """One after another, with nothing caught, so that a debugger or a traceback reaches the code at fault."""
    for run in runs:
        watcher.started(run.spec.key)
        ending = make_job(run, machine).carry_out(partial(watcher.progressed, run.spec.key), threading.Event())
        watcher.ended(run.spec.key, ending)


def _start(job: Job) -> Worker:
    job.run.folder.mkdir(parents=True, exist_ok=True)
    with (job.run.folder / LOG).open("ab") as log:
        return Worker(job, Child(job, log))


def _conclude(worker: Worker, stopping: bool) -> Ending:
    ending = worker.ending or (
        Ending(Outcome.INTERRUPTED) if stopping else Ending(Outcome.FAILED, worker.child.ending())
    )
    if ending.outcome != Outcome.FAILED:
        return ending
    worker.job.mark_failed()
    return ending._replace(detail=f"{ending.detail} (see {worker.job.run.folder / LOG})")
