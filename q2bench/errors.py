"""The one error that users see without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the file or option, the cause and the remedy."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where`, a file and line or an option, in front of any InputError from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is not among `choices`: the nearest one, or else all of them."""
    choices = list(choices)
    nearest = get_close_matches(word, choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
