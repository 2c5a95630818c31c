"""The Distracting Control Suite's camera (Stone et al., 2021): it swings about its point of aim, zooms and rolls.

The pose is relative to the task's own camera, so one that follows the body still does. It is worked out in plain
floats, which for four numbers is several times quicker than NumPy.
"""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field

from q2bench.distractors.base import Distractor, Part, Stage

NEAREST_AIM = 0.1
"""In metres, for a camera that rides on the body."""
OVERHEAD = math.radians(85)


class Camera(Distractor):
    touches: ClassVar[set[Part]] = {"camera"}
    scale: float = Field(0.1, gt=0, le=1)
    dynamic: bool = False

    def play(self, stage: Stage, rng: np.random.Generator) -> Iterator[None]:
        distance = max(NEAREST_AIM, float((stage.camera_position - stage.body_centre) @ stage.camera_axes[:, 2]))
        for azimuth, elevation, zoom, roll in self.poses(stage, rng):
            aim = stage.camera_position - distance * stage.camera_axes[:, 2]
            stage.camera_axes = _about_z(azimuth) @ stage.camera_axes @ _about_x(-elevation) @ _about_z(roll)
            stage.camera_position = aim + zoom * distance * stage.camera_axes[:, 2]
            yield

    def poses(self, stage: Stage, rng: np.random.Generator) -> Iterator[list[float]]:
        """The changes in azimuth and elevation, the distance as a multiple of the task's, and the roll."""
        s, swing = self.scale, self.scale * math.pi / 2
        own = math.asin(np.clip(stage.camera_axes[2, 2], -1, 1))
        # It stays above what it aims at, and on its own side, unless it looks straight down.
        lowest, highest = max(-swing, min(0, -own)), swing if own > OVERHEAD else min(swing, math.pi / 2 - own)
        low, high = [-swing, lowest, 1 - 0.5 * s, -swing], [swing, highest, 1 + 1.5 * s, swing]
        pose = rng.uniform(low, high).tolist()
        # In the task's own distances for each simulator step, and for the roll in radians.
        top_speed, top_spin, walk = 0.1 * s, s * math.pi / 50, np.array([0.025, 0.025, 0.025, math.pi / 300]) * s
        *velocity, spin = (rng.uniform(-1, 1, 4) * [top_speed, top_speed, top_speed, top_spin]).tolist()
        while True:
            yield pose
            for *push, twist in (walk * rng.normal(size=(stage.action_repeat, 4))).tolist() if self.dynamic else ():
                velocity = [v + change for v, change in zip(velocity, push, strict=True)]
                brake = top_speed / max(top_speed, math.hypot(*velocity))
                velocity, spin = [brake * v for v in velocity], min(top_spin, max(-top_spin, spin + twist))
                moves = velocity[0] / pose[2], velocity[1] / pose[2], velocity[2], spin
                pose = [min(b, max(a, x + move)) for x, move, a, b in zip(pose, moves, low, high, strict=True)]


def _about_x(angle: float) -> np.ndarray:
    c, s = math.cos(angle), math.sin(angle)
    return np.array([[1, 0, 0], [0, c, -s], [0, s, c]])


def _about_z(angle: float) -> np.ndarray:
    c, s = math.cos(angle), math.sin(angle)
    return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])
