"""`q2bench run`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from q2bench.campaign.workers.process import STALL_SECONDS
from q2bench.cli.console import file_errors, print_columns, require_linux, say, warn
from q2bench.errors import InputError

if TYPE_CHECKING:
    from q2bench.campaign.campaign import Campaign

WHAT, WHERE = "What to run", "Where to run it"


def run(
    suite: Annotated[str, Argument(metavar="SUITE", help="A suite's YAML file, or a shipped suite's name.")],
    only: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Keep a task, background, method or seed. Repeatable.", rich_help_panel=WHAT),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Such as train.steps=1e5. Repeatable.", rich_help_panel=WHAT),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan and stop.", rich_help_panel=WHAT)] = False,
    estimate: Annotated[
        bool, Option("--estimate", help="Time the runs for a moment, and say what is left.", rich_help_panel=WHAT)
    ] = False,
    as_json: Annotated[
        bool, Option("--json", help="With --dry-run: each run's config. With --estimate: that.", rich_help_panel=WHAT)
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
    compiling: Annotated[
        str, Option("--compile", help="auto, on or off. auto compiles where that pays.", rich_help_panel=WHERE)
    ] = "auto",
    cuda_graphs: Annotated[
        bool | None, Option(help="--compile on, for GPUs alone; or --compile off.", rich_help_panel=WHERE)
    ] = None,
    stall_seconds: Annotated[
        int, Option(min=1, metavar="N", help="A run that is silent this long is restarted.", rich_help_panel=WHERE)
    ] = STALL_SECONDS,
    no_space_check: Annotated[
        bool, Option("--no-space-check", help="Train even if memory or disk seem too small.", rich_help_panel=WHERE)
    ] = False,
    slurm: Annotated[
        Path | None, Option(metavar="FILE", help="Submit to Slurm, as this cluster file says.", rich_help_panel=WHERE)
    ] = None,
) -> None:
    """Train every run of a suite that is not finished. After an interruption, the same command goes on."""
    if estimate or not dry_run:
        require_linux("training")
    from q2bench.campaign.campaign import Campaign
    from q2bench.campaign.machine.allocation import Request
    from q2bench.campaign.slurm.cluster_file import read_cluster
    from q2bench.cli import slurm as on_cluster
    from q2bench.cli import training
    from q2bench.suite.resolve import load_suite

    if as_json and not (dry_run or estimate):
        raise InputError("--json prints the plan or the estimate. Add --dry-run or --estimate.")
    if estimate and slurm:
        raise InputError("--estimate times this machine. Leave --slurm out, and run it on one of the cluster's nodes.")
    request = Request.parse(device, "1" if debug else jobs, threads, cuda_graphs, compiling)
    if debug and request.compiling == "auto":
        request = replace(request, compiling="off")  # A compiled loss stops at no breakpoint.
    cluster = None
    if slurm:
        if debug or request.jobs or request.gpus:
            raise InputError("--slurm goes without --debug, --jobs and numbered GPUs. Set runs_per_gpu in its file.")
        with file_errors("--slurm", slurm):
            cluster = read_cluster(slurm)
    with file_errors("suite", Path(suite)):
        resolved = load_suite(suite, settings or [], only or [])
    if as_json and not estimate:
        print(json.dumps([spec.config() for spec in resolved.runs], indent=1, ensure_ascii=False))
        return
    with file_errors("--results", results):
        campaign = Campaign.plan(resolved, results, backgrounds, overwrite, dry_run or estimate)
    if estimate:
        from q2bench.cli.estimate import print_estimate

        print_estimate(campaign, request, as_json)
        return
    if dry_run:
        _print_plan(campaign)
        if cluster:
            on_cluster.describe(campaign, cluster, request)
        return
    with file_errors("--results", results):
        if slurm and cluster:
            raise typer.Exit(on_cluster.submit(campaign, cluster, slurm, request, stall_seconds, not no_space_check))
        slots = campaign.check_machine(request, warn) if campaign.to_train else []
        if slots and not no_space_check:
            campaign.check_space(slots)
        training.set_up(campaign)
    raise typer.Exit(training.train_here(campaign, slots, debug, stall_seconds))


def _print_plan(campaign: "Campaign") -> None:
    from q2bench.cli.training import print_totals

    rows = [("task", "background", "method", "seed", "steps", "state")]
    for run in campaign.runs:
        state = f"{run.state}: {run.detail}" if run.detail else run.state
        rows.append((*run.spec.key[:3], str(run.spec.key.seed), f"{run.spec.settings.train.steps:,}", state))
    print_columns(rows)
    print_totals(campaign)
    for name in campaign.missing_clip_sets:
        say(f"Before training, make the clip set '{name}' with `q2bench prepare-backgrounds`.", "yellow")
    if campaign.to_train:
        say("For the hours, memory and disk that they will take here, give --estimate in place of --dry-run.")
