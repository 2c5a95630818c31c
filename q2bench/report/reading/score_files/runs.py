"""What every format's reader gives: runs whose names are known, and whose numbers are read only if they are chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from q2bench.errors import InputError

MAX_NUMBER = 10**15
IN_MILLIONS = 'If it counts millions, write --column "step=NAME*1e6".'
NEAR_STEPS = 100
"""No two episodes of one simulator end this close together, even in agent steps at a repeat of 8."""


class NoReturnsError(InputError):
    """Beside runs that have returns, this one ended before its first evaluation."""


@dataclass(frozen=True)
class Source:
    """A file, and what its path says."""

    path: Path
    names: Mapping[str, str]
    """By role, from a layout."""
    defaults: Mapping[str, str]
    """The task and the method, where neither a layout nor the file gives them."""
    shown: str
    """As much of its path as tells it from the others."""
    laid_out: bool = False
    optional: bool = False
    """Merely found in a folder, where it may be something other than scores."""
    continued_in: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Points:
    returns: dict[int, float]
    """By step."""
    blank: int = 0
    """Rows that had no return."""
    episode_steps: float | None = None
    """How many of its steps make an episode, where the file shows that."""
    step_name: str | None = "step"
    """None where the file has no steps."""
    remarks: tuple[str, ...] = ()
    """Each is a heading, under which a note names the file."""


@dataclass(frozen=True)
class LoggedRun:
    source: Source
    where: str
    names: Mapping[str, str]
    """By role. A format's reader gives those that the file itself holds."""
    points: Callable[[], Points]


@dataclass(frozen=True)
class Fault:
    """Something unreadable. It matters only if a run with these names could be among the chosen."""

    message: str
    names: Mapping[str, str]


@dataclass
class Contents:
    runs: list[LoggedRun] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def points_of_episodes(
    where: str, steps: np.ndarray, returns: np.ndarray, episode_steps: float | None = None
) -> Points:
    """For a log that may hold several episodes of one evaluation. Their mean stands at its first and its last step."""
    given = ~np.isnan(returns)
    steps, returns = steps[given], returns[given]
    # A bin's centre may fall between two steps. A small fraction is more likely a count of thousands or millions.
    for step in steps[~((steps >= 0) & (steps < MAX_NUMBER) & ((steps >= 1000) | (steps == steps.round())))]:
        raise InputError(f"{where}: the step {step:g} is not a whole number from 0 up. Correct it. {IN_MILLIONS}")
    for value in returns[np.abs(returns) >= MAX_NUMBER]:
        raise InputError(f"{where}: {value:g} cannot be a return. Correct it, or remove it.")
    order = np.argsort(steps, kind="stable")
    steps, returns = steps[order].round().astype(np.int64), returns[order]
    starts = _evaluation_starts(steps)
    counts = np.diff(starts, append=len(steps))
    means = np.repeat(np.add.reduceat(returns, starts) / counts, 2) if len(steps) else returns
    ends = np.column_stack([steps[starts], steps[starts + counts - 1]]).ravel()
    remarks = ("Several episodes at or near one step count as one evaluation, by their mean",) * bool(any(counts > 1))
    return Points(
        dict(zip(ends.tolist(), means.tolist(), strict=True)), int((~given).sum()), episode_steps, "step", remarks
    )


def _evaluation_starts(steps: np.ndarray) -> np.ndarray:
    """Parallel simulators end their episodes a few steps apart, and then none for long."""
    gaps = np.diff(steps, prepend=-NEAR_STEPS)
    bursts = np.flatnonzero(gaps >= NEAR_STEPS)
    spans = steps[bursts + np.diff(bursts, append=len(steps)) - 1] - steps[bursts]
    pause = np.median(gaps[bursts[1:]]) if len(bursts) > 1 else steps[:1].sum()
    return bursts if np.all(10 * spans <= pause) else np.flatnonzero(gaps)
