"""A clip set's video. Each episode takes a random clip, from a random frame on."""

from collections.abc import Iterator
from itertools import cycle, islice
from typing import Literal

import cv2
import numpy as np
from pydantic import PositiveInt

from q2bench.distractors.base import Backdrop, Stage


class Video(Backdrop):
    playback: Literal["loop", "bounce", "still"] = "loop"
    first_clips: PositiveInt | Literal["all"] = "all"

    def pictures(self, stage: Stage, rng: np.random.Generator) -> Iterator[np.ndarray]:
        count = len(stage.clips) if self.first_clips == "all" else min(len(stage.clips), self.first_clips)
        clip, size = stage.clips.clip(int(rng.integers(count))), stage.size
        order = [*range(len(clip)), *(range(len(clip) - 2, 0, -1) if self.playback == "bounce" else ())]
        start = int(rng.integers(len(order)))
        for position in cycle([start]) if self.playback == "still" else islice(cycle(order), start, None):
            frame = clip[position]
            yield frame if len(frame) == size else cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA)
