"""What every command shares: its way of printing, and of reading a count."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from rich.console import Console
from typer import BadParameter

# Users' names are text, never markup. A path or a command must not be broken across lines.
console = Console(markup=False, highlight=False, emoji=False)


def between(low: int, high: int) -> dict[str, Any]:
    """The keywords of an option that takes a whole number. typer's own refusal of 1e30 would not give the limit."""

    def parse(text: str) -> int:
        with suppress(InvalidOperation):
            if low <= (number := Decimal(text)) <= high and number == int(number) and "." not in str(text):
                return int(number)
        raise BadParameter(f"give a whole number from {low:,} to {high:,}.")

    return {"parser": parse, "metavar": "N"}


def say(text: str = "", style: str | None = None) -> None:
    console.print(text, style=style, soft_wrap=True)


def warn(text: str) -> None:
    say(text, "yellow")


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Plain columns, then an empty line. Rich takes seconds over a table of thousands of rows."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    print("\n".join(lines), end="\n\n", flush=True)
