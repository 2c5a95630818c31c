"""The shapes of a run's observations and actions, found without drawing anything."""

import numpy as np

from q2bench.config import Background, RunSpec
from q2bench.envs.env import Env


def blank_observation(spec: RunSpec) -> tuple[np.ndarray, int]:
    """An array of an observation's shape and type, and the number of actuators."""
    config = spec.settings.env
    from_states = config.model_copy(update={"observation": "state"})
    background = spec.background if config == from_states else Background(name="clean", source="clean")
    with Env(spec.key.task, from_states, background, {}) as env:
        pixels = np.zeros((3 * config.stack, config.image_size, config.image_size), np.uint8)
        return env.reset(seed=0) if config == from_states else pixels, env.action_dim
