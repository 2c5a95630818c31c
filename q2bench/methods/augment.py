"""Augmentations of frame stacks [N, 3 × stack, size, size], with pixels from 0 to 255. Each is alike across a stack.

Without a `generator` they draw from torch's own stream, as a method should.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


def random_crop(stacks: Tensor, size: int, generator: torch.Generator | None = None) -> Tensor:
    """RAD's and CURL's: a square of `size` from a random place in each."""
    return _random_square(stacks, size, 0, generator)


def random_shift(stacks: Tensor, pad: int, generator: torch.Generator | None = None) -> Tensor:
    """DrQ's: pad each by its edge, and crop it back at a random place."""
    return _random_square(stacks, stacks.shape[-1], pad, generator)


def _random_square(stacks: Tensor, size: int, pad: int, generator: torch.Generator | None) -> Tensor:
    """It may reach `pad` pixels past the edge, which then repeats. One gather is quicker than padding and indexing."""
    n, channels, _, side = stacks.shape
    options: dict = {"generator": generator} if generator else {}
    corners = torch.randint(side + 2 * pad - size + 1, (2, n, 1), device=stacks.device, **options) - pad
    rows, columns = (corners + torch.arange(size, device=stacks.device)).clamp(0, side - 1)
    pixels = (rows[:, :, None] * side + columns[:, None, :]).view(n, 1, -1)
    return stacks.flatten(2).gather(2, pixels.expand(-1, channels, -1)).unflatten(2, (size, size))


def random_convolution(stacks: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """SVEA's: a 3 × 3 convolution from RGB to RGB with standard normal weights, one for each, and then a sigmoid."""
    n, _, size, _ = stacks.shape
    weights = torch.randn(n * 3, 3, 3, 3, dtype=dtype, device=stacks.device)
    # The frames become the batch, and each stack a group of channels.
    frames = stacks.unflatten(1, (-1, 3)).transpose(0, 1).reshape(-1, n * 3, size, size).to(dtype) / 255
    mixed = functional.conv2d(functional.pad(frames, (1,) * 4, mode="replicate"), weights, groups=n)
    return 255 * mixed.sigmoid().unflatten(1, (n, 3)).transpose(0, 1).flatten(1, 2)


@dataclass(frozen=True)
class Augmentation:
    """A run's own, as its settings choose it. From states it changes nothing."""

    size: int
    """The side of the encoder's input. Larger frames are cropped to it."""
    shift: int
    translate: int

    def __call__(self, observations: Tensor, generator: torch.Generator | None = None) -> Tensor:
        return self.views([observations], generator)[0]

    def views(self, steps: list[Tensor], generator: torch.Generator | None) -> list[Tensor]:
        """Each step's observations have their own crop and shift. As in RAD, all steps share a translation."""
        views = []
        for stacks in steps:
            if stacks.shape[-1] > self.size:
                stacks = random_crop(stacks, self.size, generator)
            views.append(random_shift(stacks, self.shift, generator) if self.shift else stacks)
        if not self.translate:
            return views
        on_black = functional.pad(torch.cat(views, dim=1), (self.translate,) * 4)
        return list(random_crop(on_black, self.size, generator).chunk(len(views), dim=1))
