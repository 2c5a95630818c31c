"""`q2bench run`."""

import json
from collections import Counter
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from q2bench.campaign.child import STALL_SECONDS
from q2bench.cli.console import Exit, file_errors, say
from q2bench.errors import InputError
from q2bench.names import counted

if TYPE_CHECKING:
    from q2bench.campaign.campaign import Campaign
    from q2bench.campaign.resources import Request

WHAT, WHERE = "What to run", "Where to run it"

app = typer.Typer()


@app.command()
def run(
    suite: Annotated[str, Argument(metavar="SUITE", help="A suite's YAML file, or paper, quickstart or smoke.")],
    only: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Keep a task, background, method or seed. Repeatable.", rich_help_panel=WHAT),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Such as train.steps=1e5. Repeatable.", rich_help_panel=WHAT),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan and stop.", rich_help_panel=WHAT)] = False,
    as_json: Annotated[
        bool, Option("--json", help="With --dry-run: print each run's resolved config.", rich_help_panel=WHAT)
    ] = False,
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="Replace runs made with other settings; keep them in .superseded/.",
            rich_help_panel=WHAT,
        ),
    ] = False,
    debug: Annotated[
        bool, Option("--debug", help="Train in this process, so that breakpoints work.", rich_help_panel=WHAT)
    ] = False,
    results: Annotated[Path, Option(metavar="DIR", help="Where results go.", rich_help_panel=WHERE)] = Path("results"),
    backgrounds: Annotated[Path, Option(metavar="DIR", help="Where the clip sets are.", rich_help_panel=WHERE)] = Path(
        "backgrounds"
    ),
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:0,1.", rich_help_panel=WHERE)] = "auto",
    jobs: Annotated[str, Option(help="Runs at once, in all: auto or a number.", rich_help_panel=WHERE)] = "auto",
    threads: Annotated[
        int | None, Option(min=1, max=1024, help="Threads for each run.", show_default="auto", rich_help_panel=WHERE)
    ] = None,
    stall_seconds: Annotated[
        int, Option(min=1, metavar="N", help="A run that is silent this long is restarted.", rich_help_panel=WHERE)
    ] = STALL_SECONDS,
) -> None:
    """Train every run of a suite that is not finished. After an interruption, the same command goes on."""
    from q2bench.campaign.campaign import Campaign
    from q2bench.campaign.resources import Request
    from q2bench.suite.resolve import load_suite

    if as_json and not dry_run:
        raise InputError("--json prints the plan. Add --dry-run.")
    request = Request.parse(device, "1" if debug else jobs, threads)
    with file_errors("suite", Path(suite)):
        resolved = load_suite(suite, settings or [], only or [])
    if as_json:
        print(json.dumps([spec.config() for spec in resolved.runs], indent=1, ensure_ascii=False))
        return
    with file_errors("--results", results):
        campaign = Campaign.plan(resolved, results, backgrounds, overwrite, dry_run)
    if dry_run:
        _print_plan(campaign)
    else:
        raise typer.Exit(_train(campaign, request, debug, stall_seconds))


def _print_plan(campaign: "Campaign") -> None:
    rows = [("task", "background", "method", "seed", "steps", "state")]
    for run in campaign.runs:
        state = f"{run.state}: {run.detail}" if run.detail else run.state
        rows.append((*run.spec.key[:3], str(run.spec.key.seed), f"{run.spec.settings.train.steps:,}", state))
    # Plain columns: Rich takes seconds over a table of thousands of rows.
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), end="\n\n", flush=True)
    _print_totals(campaign)
    for name in campaign.missing_clip_sets:
        say(f"Before training, make the clip set '{name}' with `q2bench prepare-backgrounds`.", "yellow")


def _print_totals(campaign: "Campaign") -> None:
    done = sum(run.is_done for run in campaign.runs)
    total = counted(len(campaign.runs), "run")
    say(f"{campaign.suite.name}: {total}, {len(campaign.to_train):,} to train, {done:,} done.")
    if campaign.to_supersede:
        kinds = ", ".join(f"{n} {state}" for state, n in Counter(run.state for run in campaign.to_supersede).items())
        say(f"Trained anew, with the earlier run kept in {campaign.folder / '.superseded'}: {kinds}.", "yellow")
    if campaign.blocked:
        say(f"{counted(len(campaign.blocked), 'run')} can be trained only with --overwrite.", "yellow")


def _set_up(campaign: "Campaign") -> None:
    campaign.set_up()
    _print_totals(campaign)
    for run in campaign.blocked:
        say(run.detail, "red")


def _train(campaign: "Campaign", request: "Request", debug: bool, stall_seconds: float) -> Exit:
    from q2bench.campaign.scheduler import stop_on_signals
    from q2bench.cli.training import debug_runs, train_runs

    slots = campaign.check_machine(request) if campaign.to_train else []
    with file_errors("--results", campaign.folder.parent):
        _set_up(campaign)
    status = Exit.DONE
    if slots and debug:
        status = debug_runs(campaign, slots[0])
    elif slots:
        with stop_on_signals() as stop:
            status = train_runs(campaign, slots, stop, stall_seconds)
    if status != Exit.INTERRUPTED:
        say(f"Next: q2bench report {quote(str(campaign.folder))}")
    return status or (Exit.RUN_FAILED if campaign.blocked else Exit.DONE)
