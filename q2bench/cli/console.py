"""What every command shares: its exit statuses and its way of printing."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

from rich.console import Console

from q2bench.errors import InputError


class Exit(IntEnum):
    DONE = 0
    RUN_FAILED = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


# Users' names are text, never markup. A path or a command must not be broken across lines.
console = Console(markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str | None = None) -> None:
    console.print(text, style=style, soft_wrap=True)


def warn(text: str) -> None:
    say(text, "yellow")


def require_linux(what: str) -> None:
    if (system := platform.system()) != "Linux":
        name = {"Darwin": "macOS"}.get(system, system)
        raise InputError(f"{what} needs Linux, and this is {name}. Train there, copy the results, and report here.")


@contextmanager
def file_errors(option: str, folder: Path) -> Iterator[None]:
    """A folder that cannot be used is bad input, not a crash."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}" if error.filename else error
        raise InputError(
            f"{option} {folder}: {cause}. Check the path, its permissions and the disk's space."
        ) from error


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Plain columns, then an empty line. Rich takes seconds over a table of thousands of rows."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    print("\n".join(lines), end="\n\n", flush=True)


def duration(seconds: float) -> str:
    """As an estimate deserves."""
    if seconds >= 2 * 86_400:
        return f"{seconds / 86_400:,.1f} days"
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"
