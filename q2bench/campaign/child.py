"""Calling a function in a fresh Python process, with a channel back. GL and CUDA do not survive a fork."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import IO, Any

GRACE_SECONDS = 20
"""How long a child has to save its work, once it is told to stop or its parent is gone."""

Task = Callable[[Callable[[Any], None], threading.Event], None]
"""Runs in the child, given a function that sends a message to the parent, and an event that asks it to stop."""


class Child:
    def __init__(self, task: Task, output: IO[bytes]) -> None:
        self.channel, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-X", "faulthandler", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C reaches the parent alone, which then stops its children in order.
            )
        self.channel.send(task)

    def receive(self) -> Any:
        """The next message, or None once the child has ended."""
        try:
            return self.channel.recv()
        except (EOFError, ConnectionError):
            self.channel.close()
            self.process.wait()
            return None

    def ending(self) -> str:
        code = self.process.returncode
        if code == -signal.SIGKILL:
            return "it was killed, perhaps for lack of memory"
        return f"it died of {signal.Signals(-code).name}" if code < 0 else f"it ended with status {code}"


def _serve(channel: Connection) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    task: Task = channel.recv()

    def send(message: Any) -> None:
        with suppress(ConnectionError):  # The parent is gone, which `outlive_no_parent` deals with.
            channel.send(message)

    def outlive_no_parent() -> None:
        channel.poll(None)  # The parent sends nothing more, so this returns when its end closes.
        stop.set()
        threading.Event().wait(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=outlive_no_parent, daemon=True).start()
    task(send, stop)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
