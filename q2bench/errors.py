"""The one error that users see without a traceback, and the exit statuses."""

import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher, get_close_matches
from enum import IntEnum
from importlib.util import find_spec
from pathlib import Path

CHOICES_SHOWN = 60
CLOSE = 0.6
"""difflib's own cut-off."""
INSTALL_SIMULATOR = "pip install --no-deps dm_control==1.0.54"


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


def require_simulator() -> None:
    """On Python 3.13, installing Q2Bench does not bring it."""
    if not find_spec("dm_control"):
        raise InputError(f"the simulator, dm_control, is not installed. Run: {INSTALL_SIMULATOR}")


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is not among `choices`: the nearest one, or else a list of them."""
    by_spelling = {choice.casefold(): choice for choice in choices}
    for near in get_close_matches(word.casefold(), by_spelling, n=5):
        if _differs_by_a_slip(word.casefold(), near):
            return f"Did you mean '{by_spelling[near]}'?"
    more = f" and {len(by_spelling) - CHOICES_SHOWN:,} more" if len(by_spelling) > CHOICES_SHOWN else ""
    return f"Choose from: {', '.join(list(by_spelling.values())[:CHOICES_SHOWN])}{more}."


def _differs_by_a_slip(word: str, choice: str) -> bool:
    """What two names share, such as `agent.` or `walker-`, does not make the rest of them alike."""
    if word.rpartition(".")[2] == choice.rpartition(".")[2]:
        return True
    parts, others = (re.split(r"[\s._-]+", each) for each in (word, choice))
    parts, others = [each for each in parts if each not in others], [each for each in others if each not in parts]
    pairs = zip(parts, others, strict=True) if len(parts) == len(others) else [("".join(parts), "".join(others))]
    return all(
        one in other or other in one or SequenceMatcher(None, one, other).ratio() >= CLOSE for one, other in pairs
    )
