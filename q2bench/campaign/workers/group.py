"""Processes that work side by side, as a campaign's runs do, and report as they go."""

import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import wait
from typing import IO, Any

from q2bench.campaign.workers.process import START_SECONDS, Child, ChildError, Raised, last_words
from q2bench.training.failures import describe

POLL_SECONDS = 0.2
SILENT_SECONDS = 120
Work = Callable[[], Iterator[Any]]
"""Runs in a member, and yields its reports without end."""


class Crew(ExitStack):
    def __init__(self, while_waiting: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self._while_waiting = while_waiting
        self._members: list[tuple[Child, IO[bytes]]] = []
        self._patience: list[float] = []

    def __len__(self) -> int:
        return len(self._members)

    def add(self, work: Work) -> None:
        output = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        child = Child(partial(_report, work), output)
        self.callback(child.channel.close)
        self.callback(child.kill)
        self._members.append((child, output))
        self._patience.append(START_SECONDS)

    def reports(self) -> Iterator[tuple[int, Any]]:
        """Each report with its member's number, without end. Raises ChildError if a member fails or hangs."""
        while True:
            self._while_waiting()
            began = time.monotonic()
            ready = wait([child.channel for child, _ in self._members], POLL_SECONDS)
            waited = min(time.monotonic() - began, 2 * POLL_SECONDS)
            for number, (child, output) in enumerate(self._members):
                if child.channel in ready:
                    report, self._patience[number] = child.receive(), SILENT_SECONDS
                    if report is None or isinstance(report, Raised):
                        raise ChildError(report.description if report else child.ending(), last_words(output))
                    yield number, report
                elif self._patience[number] < 0:
                    child.kill_as_hung(SILENT_SECONDS)
                    raise ChildError(child.ending(), last_words(output))
                else:
                    self._patience[number] -= waited


def _report(work: Work, send: Callable[[Any], None], stop: threading.Event) -> None:
    try:
        for report in work():
            send(report)
    except Exception as error:
        traceback.print_exc()
        send(Raised(describe(error)))
