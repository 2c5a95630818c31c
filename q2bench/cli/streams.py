"""Output that cannot be written, as to a closed pipe or a full disk. The command then stops as it does for Ctrl-C."""

import _thread
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from q2bench.errors import Exit


class _Output(io.FileIO):
    """Never raises, so that no message can come between a run and its checkpoint."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.error else super().write(data)
        except OSError as error:
            self.error = error
            if self.fileno() == 1:
                _thread.interrupt_main()
            return len(data)


@contextmanager
def guarded_output() -> Iterator[None]:
    (out, sys.stdout), (_, sys.stderr) = _guarded(sys.stdout), _guarded(sys.stderr)
    try:
        yield
    finally:
        with suppress(KeyboardInterrupt):
            sys.stdout.flush()
        if out.error and not isinstance(out.error, BrokenPipeError):
            print(f"Error: the output cannot be written: {out.error.strerror}. Send it elsewhere.", file=sys.stderr)
        if out.error:
            sys.exit(Exit.RUN_FAILED)


def _guarded(stream: TextIO | None) -> tuple[_Output, TextIO]:
    """Python has None for a stream that was closed before it began."""
    raw = _Output(stream.fileno(), "w", closefd=False) if stream else _Output(os.devnull, "w")
    # A name such as Q² must not end a campaign whose terminal cannot show it.
    encoding = stream.encoding if stream else None
    return raw, io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
