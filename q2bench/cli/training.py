"""Training a campaign's runs on this machine, and saying how it went."""

from q2bench.campaign.campaign import Campaign
from q2bench.campaign.job import Outcome
from q2bench.campaign.scheduler import Stop
from q2bench.cli.console import Exit, say
from q2bench.cli.watchers import Watcher, watch
from q2bench.names import counted
from q2bench.training.process import Machine


def train_runs(campaign: Campaign, slots: list[Machine], stop: Stop, stall_seconds: float) -> Exit:
    _describe(slots)
    with watch(campaign.to_train, plain=False) as watcher:
        campaign.train(slots, watcher, stop, stall_seconds)
    status = _sum_up(watcher)
    if watcher.outcomes()[Outcome.NO_SPACE]:
        remedy = "The records and the last checkpoints are whole. Make room, then run the same command to go on."
        say(f"Stopped: the disk or your quota is full at {campaign.folder}. {remedy}", "red")
    elif stop.is_set():
        say("Stopped. Run the same command to go on.")
        return Exit.INTERRUPTED
    return status


def debug_runs(campaign: Campaign, machine: Machine) -> Exit:
    _describe([machine])
    with watch(campaign.to_train, plain=True) as watcher:
        campaign.debug(machine, watcher)
    return _sum_up(watcher)


def _describe(slots: list[Machine]) -> None:
    devices, machine = ", ".join(dict.fromkeys(slot.device for slot in slots)), slots[0]
    renderer = f"; rendering with {machine.backend.renderer}" if machine.backend.name != "off" else ""
    say(f"{len(slots)} at once on {devices}, {counted(machine.threads, 'thread')} each{renderer}.")
    if machine.device != "cpu" and machine.backend.is_software:
        say("Frames are drawn on the CPU, which is far slower. Install the GPU driver's EGL library.", "yellow")


def _sum_up(watcher: Watcher) -> Exit:
    outcomes = watcher.outcomes()
    if outcomes:
        say(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()) + ".")
    return Exit.RUN_FAILED if outcomes[Outcome.FAILED] or outcomes[Outcome.NO_SPACE] else Exit.DONE
