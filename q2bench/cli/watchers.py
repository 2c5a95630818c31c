"""Showing a campaign's progress: a live table on a terminal, and plain lines anywhere else."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich.box import SIMPLE_HEAD
from rich.live import Live
from rich.table import Column, Table

from q2bench.campaign.plan import PlannedRun
from q2bench.campaign.workers.job import Ending, Outcome
from q2bench.cli.console import console, say, warn
from q2bench.config import RunKey
from q2bench.training.progress import Progress

HEARTBEAT_SECONDS = 60
LINES_AROUND_TABLE = 8
STYLES = {
    Outcome.FINISHED: "green",
    Outcome.FAILED: "red",
    Outcome.NO_SPACE: "red",
    Outcome.DIVERGED: "yellow",
    Outcome.INTERRUPTED: "yellow",
}


@dataclass
class Row:
    """What is known of one run."""

    steps: int
    random_steps: int
    state: str = "waiting"
    step: int = 0
    evaluation: tuple[int, float] | None = None
    ending: Ending | None = None
    speed: float | None = None
    timed_from: tuple[float, int] | None = None
    printed_at: float = 0.0

    def advance(self, progress: Progress) -> None:
        self.state = "evaluating" if progress.evaluating else "training"
        self.step, self.evaluation = progress.step, progress.evaluation
        # Random steps make no update, so their speed would promise too much.
        if self.timed_from is None and self.step > self.random_steps:
            self.timed_from = time.monotonic(), self.step
        elif self.timed_from and self.step > self.timed_from[1]:
            self.speed = (self.step - self.timed_from[1]) / (time.monotonic() - self.timed_from[0])

    def cells(self) -> dict[str, str]:
        left = timedelta(seconds=round((self.steps - self.step) / self.speed)) if self.speed else ""
        return {
            "Step": f"{self.step:,}/{self.steps:,}",
            "Return": f"{self.evaluation[1]:.0f}" if self.evaluation else "",
            "Steps/s": f"{self.speed:,.{0 if self.speed >= 10 else 1}f}" if self.speed else "",
            "Left": "" if self.ending else str(left),
        }


class Watcher:
    """Keeps the rows, and prints a line when a run ends."""

    def __init__(self, runs: list[PlannedRun]) -> None:
        self.rows: dict[RunKey, Row] = {}
        self._noticed: set[str] = set()
        for run in runs:
            settings = run.spec.settings
            repeat = settings.env.action_repeat
            self.rows[run.spec.key] = Row(settings.agent_steps * repeat, settings.train.initial_steps * repeat)

    def started(self, key: RunKey) -> None:
        self.rows[key].state = "starting"

    def progressed(self, key: RunKey, progress: Progress) -> None:
        self.rows[key].advance(progress)

    def preparing(self, key: RunKey, state: str) -> None:
        self.rows[key].state = state

    def notice(self, text: str) -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            warn(text)

    def put_back(self, key: RunKey, why: str) -> None:
        row = self.rows[key]
        row.state, row.speed, row.timed_from = "waiting", None, None
        say(f"{key}: {why}.", "yellow")

    def ended(self, key: RunKey, ending: Ending) -> None:
        row = self.rows[key]
        row.state, row.ending = ending.outcome, ending
        score = f"return {row.evaluation[1]:.0f}" if row.evaluation else ""
        detail = ending.detail or (score if ending.outcome == Outcome.FINISHED else "")
        say(f"{key}: {ending.outcome}{f', {detail}' if detail else ''}", STYLES.get(ending.outcome))

    def stopping(self) -> None:
        say("Saving checkpoints…", "yellow")

    def outcomes(self) -> Counter[Outcome]:
        return Counter(row.ending.outcome for row in self.rows.values() if row.ending)


class Lines(Watcher):
    """Also a line at each start and each evaluation, and once a minute between them."""

    def started(self, key: RunKey) -> None:
        super().started(key)
        self.rows[key].printed_at = time.monotonic()
        say(f"{key}: started")

    def preparing(self, key: RunKey, state: str) -> None:
        row = self.rows[key]
        if row.state != state or time.monotonic() - row.printed_at > HEARTBEAT_SECONDS:
            row.printed_at = time.monotonic()
            say(f"{key}: {state}")
        super().preparing(key, state)

    def progressed(self, key: RunKey, progress: Progress) -> None:
        row = self.rows[key]
        is_news = progress.evaluation != row.evaluation
        row.advance(progress)
        if is_news or time.monotonic() - row.printed_at > HEARTBEAT_SECONDS:
            row.printed_at = time.monotonic()
            say(f"{key}: " + ", ".join(f"{name.lower()} {text}" for name, text in row.cells().items() if text))


def _table(watcher: Watcher) -> Table:
    """Every run where all fit on the screen, or else those in progress."""
    rows, room = watcher.rows, max(1, console.height - LINES_AROUND_TABLE)
    active = {key: row for key, row in rows.items() if row.state != "waiting" and not row.ending}
    numbers = (Column(name, justify="right", no_wrap=True) for name in ("Step", "Return", "Steps/s", "Left"))
    table = Table(
        Column("Run", overflow="fold"),
        Column("State", no_wrap=True),
        *numbers,
        box=SIMPLE_HEAD,
        padding=(0, 1, 0, 0),
        caption=f"{watcher.outcomes().total():,} of {len(rows):,} ended, {len(active)} in progress",
    )
    for key, row in list((rows if len(rows) <= room else active).items())[:room]:
        style = STYLES.get(row.ending.outcome) if row.ending else "dim" if row.state == "waiting" else None
        table.add_row(str(key), row.state, *row.cells().values(), style=style)
    return table


@contextmanager
def watch(runs: list[PlannedRun], plain: bool) -> Iterator[Watcher]:
    if plain or not console.is_interactive:
        yield Lines(runs)
        return
    watcher = Watcher(runs)
    with Live(console=console, get_renderable=lambda: _table(watcher), refresh_per_second=2, transient=True):
        yield watcher
