"""The `q2bench` command. Heavy imports happen inside each command, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from q2bench.cli import backgrounds, report, run
from q2bench.cli.console import Exit
from q2bench.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("prepare-backgrounds")(backgrounds.prepare_backgrounds)
app.add_typer(run.app)
app.add_typer(report.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"q2bench {version('q2bench')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Compare representation methods for pixel-based RL, with and without distracting video."""


def main() -> None:
    try:
        app(prog_name="q2bench")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT)
