"""Telling how to score finished runs on the backgrounds that `eval.backgrounds` has gained or changed since."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from shlex import join

from q2bench.campaign.campaign import Campaign
from q2bench.cli.console import say
from q2bench.names import counted
from q2bench.results import RECORD, DamagedRecordError, Status, read_record
from q2bench.suite.departures import SCORES_DUE, run_names
from q2bench.suite.stored import StoredSuite


def tell_of_scores_due(campaign: Campaign) -> None:
    records = []
    for run in (run for run in campaign.runs if run.spec.eval_backgrounds):
        with suppress(DamagedRecordError):  # Missing or damaged, which has been said.
            records.append(read_record(run.folder / RECORD))
    if not records or not (stored := StoredSuite.read(campaign.folder)):
        return
    current, departures = stored.follow(records)
    due = defaultdict(list)
    for key, kind, background in departures:
        if kind in SCORES_DUE and current[key].status == Status.FINISHED:
            due[background].append(key)
    for background, keys in due.items():
        say(f"No current score on {background} for {counted(len(keys), 'finished run')}: {run_names(keys)}.", "yellow")
    if due:
        clips = ["--backgrounds", str(campaign.backgrounds)] if campaign.backgrounds != Path("backgrounds") else []
        say(f"Score their saved agents with: {join(['q2bench', 'evaluate', str(campaign.folder), *clips])}", "yellow")
