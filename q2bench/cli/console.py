"""What every command shares: its exit statuses and its way of printing."""

from collections.abc import Iterator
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
