"""What the agent is shown of the simulator: pixels or the state, with the background's distraction."""

from collections.abc import Mapping

import numpy as np
from dm_control.mujoco import Physics

from q2bench.clips.store import ClipSet
from q2bench.config import Background, EnvConfig
from q2bench.envs.backdrops import Frames, backdrop
from q2bench.envs.camera import Camera
from q2bench.envs.scenes import hides_floor


class PixelObserver:
    """uint8 frames [3, size, size]."""

    def __init__(
        self,
        physics: Physics,
        domain: str,
        config: EnvConfig,
        background: Background,
        clip_sets: Mapping[str, ClipSet],
        twin: Physics | None = None,
    ) -> None:
        self._camera = Camera(physics, config, twin)
        self._backdrop = None if background.source == "clean" else backdrop(background, config.image_size, clip_sets)
        self._frames: Frames | None = None
        if self._backdrop:
            self._camera.clear_the_view(hides_floor(domain, background.floor))

    def reset(self, rng: np.random.Generator) -> None:
        self._frames = self._backdrop(rng) if self._backdrop else None

    def observe(self, state: np.ndarray) -> np.ndarray:
        picture = self._camera.render_over(next(self._frames)) if self._frames else self._camera.render()
        return picture.transpose(2, 0, 1).copy()


class StateObserver:
    """The task's own observation as a float32 vector, followed by noise dimensions on the `noise` background."""

    def __init__(self, background: Background) -> None:
        self._dims = background.extra_state_dims
        self._std = background.std

    def reset(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def observe(self, state: np.ndarray) -> np.ndarray:
        return np.concatenate([state, self._rng.normal(0, self._std, self._dims)], dtype=np.float32)
