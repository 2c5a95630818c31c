"""What every command shares: its way of printing."""

from collections.abc import Sequence

from rich.console import Console

# Users' names are text, never markup. A path or a command must not be broken across lines.
console = Console(markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str | None = None) -> None:
    console.print(text, style=style, soft_wrap=True)


def warn(text: str) -> None:
    say(text, "yellow")


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Plain columns, then an empty line. Rich takes seconds over a table of thousands of rows."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    print("\n".join(lines), end="\n\n", flush=True)
