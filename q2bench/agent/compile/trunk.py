"""The pixel trunk of a CPU's compiled update: trunk.cpp, as two operators that a program can call."""

import ctypes
import hashlib
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_double, c_long, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from q2bench.agent.compile.operators import operator
from q2bench.config.settings import CONV_FILTERS, conv_sides
from q2bench.networks.encoder import PixelTrunk, centred
from q2bench.utils.files import cache_folder, written_aside
from q2bench.utils.processor import compiler, processor

SOURCE = Path(__file__).with_suffix(".cpp")
FLAGS = ("-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC")
REALS = {torch.float32: "float", torch.float64: "double"}


@contextmanager
def fused(agent: nn.Module) -> Iterator[None]:
    """While this lasts, every pixel trunk of the agent runs on these operators."""
    trunks = [module for module in agent.modules() if type(module) is PixelTrunk]
    for trunk in trunks:
        trunk.forward = partial(features, trunk)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for trunk in trunks:
            del trunk.forward


def features(trunk: PixelTrunk, frames: Tensor) -> Tensor:
    """What `trunk(frames)` gives."""
    is_square_bytes = frames.dtype == torch.uint8 and frames.ndim == 4 and frames.shape[2] == frames.shape[3]
    if trunk.bf16 or not trunk.final_relu or not is_square_bytes:
        return PixelTrunk.forward(trunk, frames)
    layers = [layer for layer in trunk.convolutions if isinstance(layer, nn.Conv2d)]
    parts: list[Any] = [part for layer in layers for part in (layer.weight.permute(2, 3, 1, 0).flatten(), layer.bias)]
    weights = torch.cat(parts)
    shift = 0.5 if trunk.center else 0.0
    found, _ = _forward(centred(frames, trunk.size), list(trunk.strides), shift, weights, weights.requires_grad)
    return found.transpose(1, 2).flatten(1)


def library_file(channels: int, size: int, strides: tuple[int, ...], dtype: torch.dtype) -> Path:
    flags = [*FLAGS, f"-DCHANNELS={channels}", f"-DSIZE={size}", f"-DREAL={REALS[dtype]}"]
    flags.append(f"-DSTRIDE_LIST={','.join(map(str, strides))}")
    digest = hashlib.sha256(repr((SOURCE.read_bytes(), flags, processor())).encode()).hexdigest()[:32]
    if not (file := cache_folder() / "programs" / f"{digest}.so").exists():
        with written_aside(file) as draft:
            subprocess.run([compiler(), *flags, SOURCE, "-o", draft], check=True)
    return file


@cache
def _library(channels: int, size: int, strides: tuple[int, ...], dtype: torch.dtype) -> ctypes.CDLL:
    return ctypes.CDLL(str(library_file(channels, size, strides, dtype)))


def _call(name: str, frames: Tensor, strides: list[int], shift: float, weights: Tensor, *more: Tensor | None) -> None:
    frames = frames if frames[0].is_contiguous() else frames.contiguous()
    images, channels, size, _ = frames.shape
    getattr(_library(channels, size, tuple(strides), weights.dtype), name)(
        *(torch.get_num_threads(), c_long(images), c_void_p(frames.data_ptr()), c_long(frames.stride(0))),
        *(c_double(shift), *(c_void_p(None if each is None else each.data_ptr()) for each in (weights, *more))),
    )


def _empty_outputs(
    frames: Tensor, strides: list[int], shift: float, weights: Tensor, keep: bool
) -> tuple[Tensor, Tensor]:
    areas = [side**2 for side in conv_sides(frames.shape[2], strides)]
    last, every = (weights.new_empty(len(frames), area, CONV_FILTERS) for area in (areas[-1], keep * sum(areas)))
    return last, every


@operator("trunk")
def _forward(frames: Tensor, strides: list[int], shift: float, weights: Tensor, keep: bool) -> tuple[Tensor, Tensor]:
    """The last layer's output and, if `keep`, every layer's."""
    found, activations = _empty_outputs(frames, strides, shift, weights, keep)
    _call("forward", frames, strides, shift, weights.contiguous(), found, activations if keep else None)
    return found, activations


@operator("trunk_backward")
def _backward(
    frames: Tensor, strides: list[int], shift: float, weights: Tensor, activations: Tensor, gradient: Tensor
) -> Tensor:
    by_thread = weights.new_zeros(torch.get_num_threads(), len(weights))
    _call(
        "backward",
        frames,
        strides,
        shift,
        weights.contiguous(),
        activations.contiguous(),
        gradient.contiguous(),
        by_thread,
    )
    return by_thread.sum(0)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    frames, ctx.strides, ctx.shift, weights, _ = inputs
    ctx.save_for_backward(frames, weights, output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, gradient: Tensor, _: None) -> tuple[None, None, None, Tensor, None]:
    frames, weights, activations = ctx.saved_tensors
    return None, None, None, _backward(frames, ctx.strides, ctx.shift, weights, activations, gradient), None


torch.library.register_fake(_forward, _empty_outputs)
torch.library.register_fake(_backward, lambda frames, strides, shift, weights, *_: torch.empty_like(weights))
torch.library.register_autograd(_forward, _differentiate, setup_context=_remember)
