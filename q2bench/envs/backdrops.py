"""What stands behind the scene. A backdrop turns an episode's random stream into one picture for each agent step."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count

import cv2
import numpy as np

from q2bench.clips.store import ClipSet
from q2bench.config import Background

Frames = Iterator[np.ndarray]
"""Endless uint8 RGB pictures [size, size, 3]."""

SHAPE_COUNT = 10
SUBPIXEL_BITS = 4


def backdrop(
    background: Background, size: int, clip_sets: Mapping[str, ClipSet]
) -> Callable[[np.random.Generator], Frames]:
    if background.source == "noise":
        return partial(noise, size, background.grayscale)
    source = partial(video, clip_sets[background.source], size) if background.is_video else partial(shapes, size)
    return (lambda rng: map(grey, source(rng))) if background.grayscale else source


def grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def video(clips: ClipSet, size: int, rng: np.random.Generator) -> Frames:
    """A random clip from a random frame on, wrapping at its end."""
    clip = clips.clip(int(rng.integers(len(clips))))
    for position in count(int(rng.integers(len(clip)))):
        frame = clip[position % len(clip)]
        yield frame if len(frame) == size else cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA)


def noise(size: int, grayscale: bool, rng: np.random.Generator) -> Frames:
    """Gaussian pixels of mean 0.5 and deviation 0.25, clipped to [0, 1]."""
    while True:
        pixels = rng.normal(0.5, 0.25, (size, size, 1 if grayscale else 3)).clip(0, 1)
        yield np.broadcast_to((pixels * 255).round().astype(np.uint8), (size, size, 3))


def shapes(size: int, rng: np.random.Generator) -> Frames:
    """Polygons that spin, drift and bounce off the edges of a plain field."""
    field = np.full((size, size, 3), rng.integers(256, size=3), np.uint8)
    colours = rng.integers(256, size=(SHAPE_COUNT, 3)).tolist()
    corners = [np.exp(2j * np.pi * np.arange(n) / n) for n in rng.choice([3, 4, 5, 24], SHAPE_COUNT)]
    radius = rng.uniform(0.06, 0.2, SHAPE_COUNT)
    spin = rng.uniform(-0.1, 0.1, SHAPE_COUNT)
    start, velocity = rng.uniform(0, 1, (SHAPE_COUNT, 2)), rng.uniform(-0.03, 0.03, (SHAPE_COUNT, 2))
    for time in count():
        frame = field.copy()
        centres = 1 - np.abs((start + velocity * time) % 2 - 1)
        for k, (x, y) in enumerate(centres):
            outline = (complex(x, y) + radius[k] * np.exp(1j * spin[k] * time) * corners[k]) * (size << SUBPIXEL_BITS)
            points = np.stack([outline.real, outline.imag], axis=-1).round().astype(np.int32)
            cv2.fillConvexPoly(frame, points, colours[k], cv2.LINE_AA, SUBPIXEL_BITS)
        yield frame
