"""What `q2bench doctor` finds out with torch and the simulator loaded. Each function is for a process of its own."""

import time
from collections.abc import Callable
from typing import NamedTuple

from q2bench.config import RunSpec
from q2bench.suite.resolve import load_suite
from q2bench.training import process

TASK = "walker-walk"
METHODS = ("sac", "q2")
WARM_UP_STEPS = 3
GPU_WARM_UP_STEPS = 20
TIMED_SECONDS = 1.0


class Torch(NamedTuple):
    version: str
    cuda: str | None
    """The CUDA that it was built for."""
    gpus: list[tuple[str, int]]
    """Each one's name and memory."""


class Speed(NamedTuple):
    frame_seconds: float
    """An agent step without an update: simulating, and drawing a frame."""
    step_seconds: dict[str, float]
    """A whole agent step, by method."""
    run_seconds: dict[str, float]


def look_at_torch() -> Torch:
    import torch

    return Torch(str(torch.__version__), torch.version.cuda, process.gpus())


def paper_runs(*settings: str) -> list[RunSpec]:
    only = [f"task={TASK}", "background=clean", "seed=0", f"method={','.join(METHODS)}"]
    return load_suite("paper", settings, only).runs


def measure_speed(machine: process.Machine) -> Speed:
    """Times the real training step of the paper's runs."""
    process.prepare(machine)
    from q2bench.envs.env import Env
    from q2bench.training.evaluation import evaluation_is_due
    from q2bench.training.learner import Learner

    warm_up = WARM_UP_STEPS if machine.device == "cpu" else GPU_WARM_UP_STEPS
    random_steps = 20
    frames, steps, runs = [], {}, {}
    for spec in paper_runs(f"train.initial_steps={random_steps}", "train.replay_capacity=1000"):
        settings = spec.settings
        with Env(spec.key.task, settings.env, spec.background, {}) as env:
            learner = Learner(spec, env, machine)
            frames.append(_seconds_each(learner.step, least=random_steps, seconds=0))
            _seconds_each(learner.step, least=warm_up, seconds=0)
            steps[spec.key.method] = step = _seconds_each(learner.step, least=2, seconds=TIMED_SECONDS)
        evaluations = sum(evaluation_is_due(settings, n) for n in range(settings.agent_steps + 1))
        evaluated_frames = evaluations * settings.eval.episodes * settings.env.episode_length
        runs[spec.key.method] = settings.agent_steps * step + evaluated_frames * min(frames)
    return Speed(min(frames), steps, runs)


def _seconds_each(step: Callable[[], object], least: int, seconds: float) -> float:
    began, count = time.perf_counter(), 0
    while count < least or time.perf_counter() - began < seconds:
        step()
        count += 1
    return (time.perf_counter() - began) / count
