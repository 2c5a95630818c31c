"""DrQ's random shift."""

import torch
from torch import Tensor
from torch.nn import functional


def random_shift(stacks: Tensor, pad: int, generator: torch.Generator) -> Tensor:
    """Pad each of [N, C, H, W] by its edge and crop it back at a random place, the same for all its frames."""
    n, _, height, width = stacks.shape
    top, left = torch.randint(2 * pad + 1, (2, n), generator=generator, device=stacks.device)
    crops = functional.pad(stacks, (pad,) * 4, mode="replicate").unfold(2, height, 1).unfold(3, width, 1)
    return crops[torch.arange(n, device=stacks.device), :, top, left]
