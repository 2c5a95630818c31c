"""The one error that users see without a traceback, and the exit statuses."""

import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from enum import IntEnum
from pathlib import Path

CHOICES_SHOWN = 60


class Exit(IntEnum):
    DONE = 0
    RUN_FAILED = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


class InputError(Exception):
    """Bad input. The message names the file or option, the cause and the remedy."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where`, a file and line or an option, in front of any InputError from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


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


def require_linux(what: str) -> None:
    if (system := platform.system()) != "Linux":
        name = {"Darwin": "macOS"}.get(system, system)
        raise InputError(f"{what} needs Linux, and this is {name}. Train there, copy the results, and report here.")


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is not among `choices`: the nearest one, or else a list of them."""
    by_spelling = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), by_spelling, n=1):
        return f"Did you mean '{by_spelling[nearest[0]]}'?"
    more = f" and {len(by_spelling) - CHOICES_SHOWN:,} more" if len(by_spelling) > CHOICES_SHOWN else ""
    return f"Choose from: {', '.join(list(by_spelling.values())[:CHOICES_SHOWN])}{more}."
