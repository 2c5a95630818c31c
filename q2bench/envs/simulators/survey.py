"""Learning the sizes of a user's task by playing it for a moment. Nothing is drawn."""

import re
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from q2bench.config.tasks import LONGEST_EPISODE, Task
from q2bench.envs.simulators.base import Outcome, Simulator
from q2bench.envs.simulators.loading import make_simulator
from q2bench.errors import InputError

TRIAL_STEPS = 20


def surveyed(task: Task) -> Task:
    try:
        return _measured(task)
    except Exception as error:  # Each library has its own kind.
        if not re.search("OpenGL (context|rendering backend)", str(error)):
            raise
        cause = "it draws pictures of its own, and OpenGL is not set up for that. Q2Bench draws the frames itself"
        remedy = "Turn its cameras off. Of dm_control's manipulation tasks, take `_features` in place of `_vision`"
        raise InputError(f"{cause}. {remedy}.") from error


def _measured(task: Task) -> Task:
    with closing(make_simulator(task)) as simulator:
        limit = min(filter(None, [task.time_limit, simulator.step_limit]), default=None)
        simulator.reset(np.random.SeedSequence(0))
        start, state = _scene(simulator), simulator.state()
        steps, last = _play(simulator, min(TRIAL_STEPS, limit) if limit else LONGEST_EPISODE)
        if not (limit or last.terminated or last.truncated):
            raise InputError(f"an episode has not ended after {LONGEST_EPISODE:,} steps. Add `time_limit: 1000`.")
        # A frame can be drawn again from its pose if the rest of the scene follows from the episode's seed.
        model_stays = start is not None and _scene(simulator)[0] == start[0]
        simulator.reset(np.random.SeedSequence(1))
        other_start = _scene(simulator)
        simulator.reset(np.random.SeedSequence(0))
        is_restorable = model_stays and _scene(simulator) == start and len(other_start[1]) == len(start[1])
        sizes: dict[str, Any] = {"state_dim": len(state), "action_dim": len(simulator.low)}
        sizes["truncated_at"] = steps if last.truncated and not last.terminated else None
        pose_dim = len(start[1]) if is_restorable else 0
        return replace(task, episode_steps=limit or LONGEST_EPISODE, pose_dim=pose_dim, **sizes)


def _play(simulator: Simulator, most_steps: int) -> tuple[int, Outcome]:
    """With random actions, until the episode ends. Returns its steps, and the last."""
    rng = np.random.default_rng(0)
    for steps in range(1, most_steps + 1):  # noqa: B007
        outcome = simulator.step(rng.uniform(simulator.low, simulator.high))
        if outcome.terminated or outcome.truncated:
            break
    return steps, outcome


def _scene(simulator: Simulator) -> Any:
    """MuJoCo's model as bytes, and its pose. None for another simulator."""
    if (data := simulator.scene()) is None:
        return None
    import mujoco

    from q2bench.envs.simulators.pose import pose_of

    saved = np.zeros(mujoco.mj_sizeModel(data.model), np.uint8)
    mujoco.mj_saveModel(data.model, None, saved)
    return saved.tobytes(), pose_of(data).tolist()
