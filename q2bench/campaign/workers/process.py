"""Calling a function in a fresh Python process, with a channel back. GL and CUDA do not survive a fork."""

import ctypes
import faulthandler
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import IO, Any, NamedTuple, TypeVar

from q2bench.errors import InputError
from q2bench.training.failures import describe

STALL_SECONDS = 300
"""How long a child may be silent before it counts as hung, unless the user says otherwise."""
START_SECONDS = 300
"""It has this much more for its first message: imports and checkpoints load slowly from a busy file server."""
# Slurm warns with SIGUSR2, and may send it to every process of a job.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR2)
PRINT_STACK = signal.SIGUSR1
PR_SET_PDEATHSIG = 1
OUTPUT_SHOWN = 2000

Answer = TypeVar("Answer")
Task = Callable[[Callable[[Any], None], threading.Event], None]
"""Runs in the child, given a function that sends a message to the parent, and an event that asks it to stop."""


class Child:
    def __init__(self, task: Task, output: IO[bytes]) -> None:
        self.channel, theirs = Pipe()
        self._hung_for: float | None = None
        with theirs:
            program = ["-m", __name__, str(theirs.fileno()), str(os.getpid())]
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-X", "faulthandler", *program],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C reaches the parent alone, which then stops its children in order.
            )
        with suppress(ConnectionError):  # It is dead already, which `receive` reports.
            self.channel.send(task)

    def receive(self) -> Any:
        """The next message, or None once the child has ended."""
        try:
            return self.channel.recv()
        except (EOFError, OSError):
            self.kill()
            return None

    def kill(self) -> None:
        if self.process.returncode is None:  # Until it is waited for, its number cannot be another process's.
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # With the compilers that it has started.
        # A process that is stuck in a driver cannot die, and must not hold up the others.
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)

    def kill_as_hung(self, silent_seconds: float) -> None:
        """Its output then ends with where it was."""
        self._hung_for = silent_seconds
        self.process.send_signal(PRINT_STACK)
        time.sleep(0.5)
        self.kill()

    def ending(self) -> str:
        code = self.process.returncode
        if self._hung_for is not None:
            return f"it hung for {self._hung_for:,.0f} s"
        if code in (None, -signal.SIGKILL):
            return "it was killed, perhaps for lack of memory"
        return f"it died of {signal.Signals(-code).name}" if code < 0 else f"it ended with status {code}"


class ChildError(InputError):
    """A child crashed, hung or raised, where it was to answer."""

    def __init__(self, cause: str, output: str) -> None:
        super().__init__(f"torch or the simulator does not work here: {cause}. Its last words:\n{output}")
        self.cause = cause


class StoppedError(Exception):
    """The user has asked to stop, so a child's answer is no longer wanted."""


def raise_if_set(stop: threading.Event) -> None:
    if stop.is_set():
        raise StoppedError


class Raised(NamedTuple):
    description: str


def ask(
    question: Callable[[], Answer],
    seconds: float = START_SECONDS + STALL_SECONDS,
    while_waiting: Callable[[], None] = lambda: None,
) -> Answer:
    """What a function that needs torch or the simulator returns in a child, or the InputError that it raises there.

    `while_waiting` is called twice a second, and may raise to give up.
    """
    with tempfile.TemporaryFile() as output:
        child = Child(partial(_answer, question), output)
        try:
            for _ in range(round(2 * seconds)):  # Counted, so that the time for which a job was suspended is not.
                if child.channel.poll(0.5):
                    answer = child.receive()
                    break
                while_waiting()
            else:
                child.kill_as_hung(seconds)
                answer = None
        finally:
            child.kill()
        if isinstance(answer, InputError):
            raise answer
        if answer is None or isinstance(answer, Raised):
            raise ChildError(answer.description if answer else child.ending(), last_words(output))
    return answer


def last_words(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read().decode(errors="replace")[-OUTPUT_SHOWN:]


def _answer(question: Callable[[], Any], send: Callable[[Any], None], stop: threading.Event) -> None:
    try:
        send(question())
    except InputError as error:
        send(InputError(str(error)))  # Its subclasses do not survive pickling.
    except Exception as error:
        traceback.print_exc()
        send(Raised(describe(error)))


def _serve(channel: Connection, parent: int) -> None:
    # The kernel sees to it, so it holds even for a child that hangs in native code.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    faulthandler.register(PRINT_STACK)
    stop = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    # Held open until the process is gone, so that the parent sees its end only once it has an exit status.
    os.dup(channel.fileno())
    channel.recv()(channel.send, stop)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
