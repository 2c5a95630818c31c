"""`q2bench run --estimate`."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from q2bench.campaign.campaign import Campaign
from q2bench.campaign.estimate import Estimate, Estimator
from q2bench.campaign.machine.allocation import Request
from q2bench.campaign.machine.budget import free_disk, size
from q2bench.campaign.machine.capacity import available_memory
from q2bench.campaign.workers.process import ChildError
from q2bench.cli.console import duration, print_columns, say, warn
from q2bench.cli.training import describe, print_totals
from q2bench.errors import InputError
from q2bench.training.process import Machine


def print_estimate(campaign: Campaign, request: Request, as_json: bool) -> None:
    estimate = Estimate()
    if not as_json:
        print_totals(campaign)
    if campaign.to_train:
        notify = partial(print, file=sys.stderr) if as_json else warn
        slots = campaign.check_machine(request, notify, measures=False)
        if not as_json:
            describe(slots)
            say("Timing each kind of run for a moment…")
        estimate = _measure(campaign, slots, notify)
    if as_json:
        print(json.dumps(asdict(estimate), indent=1, ensure_ascii=False))
    elif estimate.runs:
        _print(estimate, campaign)
        if slots[0].gpu is not None and not request.jobs and not slots[0].checks:
            say("How many runs should share a GPU is a guess until the campaign has started once and measured it.")


def _measure(campaign: Campaign, slots: list[Machine], notify: Callable[[str], None]) -> Estimate:
    estimator = Estimator(campaign.to_train, slots, campaign.machine_for, campaign.backgrounds)
    try:
        estimator.measure()
    except ChildError as error:
        if slots[0].compiling == "off":
            raise InputError(f"a run failed while it was timed: {error.cause}. --debug shows where.") from error
        notify(f"Timing the compiled path failed ({error.cause}), so this is for the eager one.")
        return _measure(campaign, [replace(slot, compiling="off") for slot in slots], notify)
    return estimator.estimate()


def _print(estimate: Estimate, campaign: Campaign) -> None:
    say()
    shares = estimate.seconds_by_method.items()
    rows = ((method, f"{each / 3600:,.2f}", f"{each / estimate.seconds:.0%}") for method, each in shares)
    print_columns([("method", "hours", "share"), *rows])
    hours = f" ({estimate.seconds / 3600:,.0f} hours)" if "days" in duration(estimate.seconds) else ""
    span = f"between {duration(estimate.seconds_low)} and {duration(estimate.seconds_high)}"
    say(f"Time left: about {duration(estimate.seconds)}{hours}, {span}.")
    if estimate.compile_seconds:
        say(f"That includes {duration(estimate.compile_seconds)} of compiling, and a forecast of what that gains.")
    memory, disk = available_memory(), free_disk(campaign.folder)
    (warn if estimate.memory_bytes > memory else say)(f"Peak memory: {size(estimate.memory_bytes)} of {size(memory)}.")
    (warn if estimate.disk_bytes > disk else say)(f"Peak disk: {size(estimate.disk_bytes)} more, of {size(disk)} free.")
