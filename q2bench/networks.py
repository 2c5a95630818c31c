"""The encoder and the building blocks of every head."""

import copy
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

CONV_FILTERS = 32
CONV_STRIDES = (2, 2, 2, 1)


def orthogonal(layer: nn.Linear | nn.Conv2d, gain: float = 1.0) -> nn.Module:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def linear(inputs: int, outputs: int) -> nn.Module:
    return orthogonal(nn.Linear(inputs, outputs))


class MLP(nn.Sequential):
    """Linear layers of the given widths with ReLU between them. Several inputs are concatenated."""

    def __init__(self, *widths: int, layer_norm: bool = False) -> None:
        super().__init__()
        for inputs, outputs in pairwise(widths[:-1]):
            self.append(linear(inputs, outputs))
            if layer_norm:
                self.append(nn.LayerNorm(outputs))
            self.append(nn.ReLU(inplace=True))
        self.append(linear(*widths[-2:]))

    def forward(self, *inputs: Tensor) -> Tensor:
        return super().forward(inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=-1))


class PixelTrunk(nn.Module):
    """uint8 frame stacks [N, C, H, W] to convolutional features."""

    def __init__(self, channels: int, size: int, center: bool, bf16: bool) -> None:
        super().__init__()
        self.center, self.bf16 = center, bf16
        self.convolutions = nn.Sequential()
        for stride in CONV_STRIDES:
            convolution = nn.Conv2d(channels, CONV_FILTERS, kernel_size=3, stride=stride)
            self.convolutions.extend([orthogonal(convolution, nn.init.calculate_gain("relu")), nn.ReLU(inplace=True)])
            channels, size = CONV_FILTERS, (size - 3) // stride + 1
        self.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.width = channels * size * size

    def forward(self, frames: Tensor) -> Tensor:
        dtype = next(self.parameters()).dtype
        # Channels last. Stacking the planes is twice as quick as a copy into that format.
        pixels = torch.stack(frames.unbind(-3), dim=-1).movedim(-1, -3).to(dtype).div_(255)
        # A cached cast would go stale inside a CUDA graph.
        with torch.autocast(frames.device.type, torch.bfloat16, cache_enabled=False) if self.bf16 else nullcontext():
            features = self.convolutions(pixels.sub_(0.5) if self.center else pixels)
        return features.flatten(1).to(dtype)


class StateTrunk(nn.Module):
    """State vectors to features: two ReLU layers in place of the convolutions."""

    def __init__(self, state_dim: int, width: int) -> None:
        super().__init__()
        self.layers = MLP(state_dim, width, width)
        self.width = width

    def forward(self, states: Tensor) -> Tensor:
        return self.layers(states).relu()


class Encoder(nn.Module):
    """E: a trunk, which the actor shares, and a projection to the latent."""

    def __init__(self, trunk: PixelTrunk | StateTrunk, projection: nn.Module) -> None:
        super().__init__()
        self.trunk = trunk
        self.projection = projection

    def forward(self, observations: Tensor) -> Tensor:
        return self.projection(self.trunk(observations))


class Target(nn.Module):
    """A frozen copy that trails `online`. The agent moves it by τ after every `every`-th update."""

    def __init__(self, online: nn.Module, every: int = 1) -> None:
        super().__init__()
        self.every = every
        self.copy = copy.deepcopy(online).requires_grad_(False)
        self._online = (online,)  # In a tuple, so that torch does not count its parameters as this module's.

    def forward(self, *inputs: Tensor) -> Any:
        return self.copy(*inputs)

    @torch.no_grad()
    def follow(self, tau: float) -> None:
        (online,) = self._online
        torch._foreach_lerp_([*self.copy.parameters()], [*online.parameters()], tau)
        for mine, theirs in zip(self.copy.buffers(), online.buffers(), strict=True):
            mine.copy_(theirs)
