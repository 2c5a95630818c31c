"""Polygons that spin, drift and bounce off the edges of a plain field."""

from collections.abc import Iterator
from itertools import count

import cv2
import numpy as np

from q2bench.distractors.base import Backdrop, Stage

SHAPE_COUNT = 10
SUBPIXEL_BITS = 4


class Shapes(Backdrop):
    def pictures(self, stage: Stage, rng: np.random.Generator) -> Iterator[np.ndarray]:
        field = np.full((stage.size, stage.size, 3), rng.integers(256, size=3), np.uint8)
        colours = rng.integers(256, size=(SHAPE_COUNT, 3)).tolist()
        corners = [np.exp(2j * np.pi * np.arange(n) / n) for n in rng.choice([3, 4, 5, 24], SHAPE_COUNT)]
        radius = rng.uniform(0.06, 0.2, SHAPE_COUNT)
        spin = rng.uniform(-0.1, 0.1, SHAPE_COUNT)
        start, velocity = rng.uniform(0, 1, (SHAPE_COUNT, 2)), rng.uniform(-0.03, 0.03, (SHAPE_COUNT, 2))
        scale = stage.size << SUBPIXEL_BITS
        for time in count():
            frame = field.copy()
            centres = 1 - np.abs((start + velocity * time) % 2 - 1)
            for k, (x, y) in enumerate(centres):
                outline = (complex(x, y) + radius[k] * np.exp(1j * spin[k] * time) * corners[k]) * scale
                points = np.stack([outline.real, outline.imag], axis=-1).round().astype(np.int32)
                cv2.fillConvexPoly(frame, points, colours[k], cv2.LINE_AA, SUBPIXEL_BITS)
            yield frame
