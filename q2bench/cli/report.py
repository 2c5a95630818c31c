"""`q2bench report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from q2bench.cli.console import console, file_errors, say
from q2bench.errors import InputError

if TYPE_CHECKING:
    from q2bench.report.analysis import Report
    from q2bench.report.scores import SuiteResults

WIDE_ENOUGH = 100

app = Typer()


@app.command()
def report(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Result folders, as `q2bench run` wrote them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Each suite's report goes to DIR/<suite>.")] = Path("report"),
    step: Annotated[
        list[str] | None, Option(metavar="N", help="Compare at this step. Repeatable.", show_default="the last")
    ] = None,
    reps: Annotated[int, Option(min=100, max=100_000, help="Bootstrap resamples for each interval.")] = 2000,
    only: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Keep a task, background, method or seed. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Leave out a task, background, method or seed. Repeatable.")
    ] = None,
) -> None:
    """Compare the methods: a table here, and CSV files, figures and a page on disk."""
    from q2bench.report.analysis import analyse
    from q2bench.report.output import write_report
    from q2bench.report.scores import load_suites

    steps = [_parse_step(text) for text in step or []]
    suites = _select(load_suites(paths), only or [], exclude or [])
    reports = [analyse(suite, steps, reps) for suite in suites if suite.curves()]
    if not reports:
        damaged = "".join(f" {path} is damaged." for suite in suites for path in suite.damaged.values())
        raise InputError(f"{', '.join(map(str, paths))}: no chosen run has an evaluation yet. Let one train.{damaged}")
    for suite in suites:
        if not suite.curves() and suite.runs():
            say(f"{suite.name}: no run has an evaluation yet, so it has no report.", "yellow")
    for each in reports:
        with file_errors("--out", out):
            page = write_report(each, out / each.suite.name)
        _print(each)
        say(f"Report: {page.absolute()}")


def _parse_step(text: str) -> int:
    from q2bench.suite.document import Unquoted, typed

    step = typed(Unquoted(text))
    if type(step) is not int or step < 0:
        raise InputError(f"--step {text}: give a whole number of simulator steps, such as 100000 or 100k.")
    return step


def _select(suites: list["SuiteResults"], only: list[str], exclude: list[str]) -> list["SuiteResults"]:
    from q2bench.config import RunKey
    from q2bench.suite.selection import from_options

    known = {axis: list(dict.fromkeys(name for s in suites for name in s.names(axis))) for axis in RunKey._fields}
    kept, dropped = from_options("--only", only), [from_options("--exclude", [text]) for text in exclude]
    kept.refuse_unknown(known, "--only")
    for selector in dropped:
        selector.refuse_unknown(known, "--exclude")
    return [
        suite.keeping(lambda key: kept.matches(key) and not any(d.matches(key) for d in dropped)) for suite in suites
    ]


def _print(report: "Report") -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table
    from rich.text import Text

    from q2bench.report import tables

    say()
    say(report.suite.name, "bold underline")
    for note in report.notes:
        say(note, "yellow")
    # Where the line is short, an interval goes under its value.
    gap = " " if console.width >= WIDE_ENOUGH else "\n"
    for background in report.backgrounds:
        for finding in background.findings:
            scope = f" ({tables.scope(finding.comparison)}; return / 1000, 95% intervals)" if finding.comparison else ""
            say(f"\n{background.name} at step {finding.step:,}{scope}", "bold")
            if finding.comparison:
                table = Table(
                    *(Column(label, overflow="fold") for label in tables.HEADER), box=SIMPLE_HEAD, show_edge=False
                )
                for method, cells in tables.ranked(finding.comparison).items():
                    table.add_row(method, *(Text.assemble(v, (gap + ci if ci else "", "dim")) for v, ci in cells))
                console.print(table)
            for note in finding.notes:
                say(note, "yellow")
    say()
