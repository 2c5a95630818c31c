"""The one error that users see without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

CHOICES_SHOWN = 60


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
    """The remedy for a word that is not among `choices`: the nearest one, or else a list of them."""
    by_spelling = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), by_spelling, n=1):
        return f"Did you mean '{by_spelling[nearest[0]]}'?"
    more = f" and {len(by_spelling) - CHOICES_SHOWN:,} more" if len(by_spelling) > CHOICES_SHOWN else ""
    return f"Choose from: {', '.join(list(by_spelling.values())[:CHOICES_SHOWN])}{more}."
