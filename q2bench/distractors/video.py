"""A clip set's video: a random clip from a random frame on, wrapping at its end."""

from collections.abc import Iterator
from itertools import count

import cv2
import numpy as np

from q2bench.distractors.base import Backdrop, Stage


class Video(Backdrop):
    def pictures(self, stage: Stage, rng: np.random.Generator) -> Iterator[np.ndarray]:
        clip, size = stage.clips.clip(int(rng.integers(len(stage.clips)))), stage.size
        for position in count(int(rng.integers(len(clip)))):
            frame = clip[position % len(clip)]
            yield frame if len(frame) == size else cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA)
