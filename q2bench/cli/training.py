"""Training a campaign's runs on this machine, and saying how it went."""

from collections import Counter
from shlex import quote

from q2bench.campaign.campaign import Campaign
from q2bench.campaign.machine.cards import mps_is_running
from q2bench.campaign.workers.job import Outcome
from q2bench.campaign.workers.scheduler import Stop, stop_on_signals
from q2bench.cli.console import Exit, say
from q2bench.cli.scores_due import tell_of_scores_due
from q2bench.cli.watchers import Watcher, watch
from q2bench.envs.scenes import scene_warnings, scenes_of
from q2bench.names import counted
from q2bench.training.process import Machine


def print_totals(campaign: Campaign) -> None:
    done = sum(run.is_done for run in campaign.runs)
    total = counted(len(campaign.runs), "run")
    say(f"{campaign.suite.name}: {total}, {len(campaign.to_train):,} to train, {done:,} done.")
    if campaign.to_supersede:
        kinds = ", ".join(f"{n} {state}" for state, n in Counter(run.state for run in campaign.to_supersede).items())
        say(f"Trained anew, with the earlier run kept in {campaign.folder / '.superseded'}: {kinds}.", "yellow")
    if campaign.blocked:
        say(f"{counted(len(campaign.blocked), 'run')} can be trained only with --overwrite.", "yellow")
    for warning in scene_warnings(scene for run in campaign.to_train for scene in scenes_of(run.spec)):
        say(warning, "yellow")


def set_up(campaign: Campaign) -> None:
    campaign.set_up()
    print_totals(campaign)
    for run in campaign.blocked:
        say(run.detail, "red")


def train_here(campaign: Campaign, slots: list[Machine], debug: bool, stall_seconds: float) -> Exit:
    status = Exit.DONE
    if slots and debug:
        status = _debug_runs(campaign, slots[0])
    elif slots:
        with stop_on_signals() as stop:
            status = train_runs(campaign, slots, stop, stall_seconds)
    if status != Exit.INTERRUPTED:
        tell_of_scores_due(campaign)
        say(f"Next: q2bench report {quote(str(campaign.folder))}")
    return status or (Exit.RUN_FAILED if campaign.blocked else Exit.DONE)


def train_runs(campaign: Campaign, slots: list[Machine], stop: Stop, stall_seconds: float) -> Exit:
    describe(slots)
    with watch(campaign.to_train, plain=False) as watcher:
        campaign.train(slots, watcher, stop, stall_seconds)
    status = _sum_up(watcher)
    if watcher.outcomes()[Outcome.NO_SPACE]:
        remedy = "The records and the last checkpoints are whole. Make room, then run the same command to go on."
        say(f"Stopped: the disk or your quota is full at {campaign.folder}. {remedy}", "red")
    elif stop.is_set():
        say("Stopped. Run the same command to go on.")
        return Exit.INTERRUPTED
    elif watcher.outcomes().total() < len(campaign.to_train):
        say("Stopped: no GPU is left to train on. Nothing is lost: once one works, run the same command.", "red")
        return Exit.RUN_FAILED
    return status


def _debug_runs(campaign: Campaign, machine: Machine) -> Exit:
    describe([machine])
    with watch(campaign.to_train, plain=True) as watcher:
        campaign.debug(machine, watcher)
    return _sum_up(watcher)


def describe(slots: list[Machine]) -> None:
    devices, machine = ", ".join(dict.fromkeys(slot.device for slot in slots)), slots[0]
    renderer = f"; rendering with {machine.backend.renderer}" if machine.backend.name != "off" else ""
    say(f"{len(slots)} at once on {devices}, {counted(machine.threads, 'thread')} each{renderer}.")
    if machine.gpu is not None and mps_is_running():
        say("They share each GPU through MPS.")


def _sum_up(watcher: Watcher) -> Exit:
    outcomes = watcher.outcomes()
    if outcomes:
        say(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()) + ".")
    return Exit.RUN_FAILED if outcomes[Outcome.FAILED] or outcomes[Outcome.NO_SPACE] else Exit.DONE
