"""Preparing a process to train. Nothing heavy is imported here until `prepare` fixes the order."""

import ctypes
import platform
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from q2bench.envs import gl

PACKAGES = ("q2bench", "torch", "numpy", "dm_control", "mujoco")
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Machine:
    """Where one run trains."""

    device: str
    threads: int
    backend: gl.Backend


def prepare(machine: Machine) -> None:
    gl.use(machine.backend, machine.threads)
    _keep_freed_memory()

    import cv2
    import torch

    # With a CUDA build of torch, loading Triton after Mesa has rendered is a segfault. This loads it now.
    import torch._dynamo

    torch.set_num_threads(machine.threads)
    cv2.setNumThreads(0)
    if machine.device.startswith("cuda"):
        torch.cuda.set_device(machine.device)
    # cuDNN would otherwise run convolutions in TF32, which changes the numbers.
    torch.backends.cudnn.allow_tf32 = False


def provenance(machine: Machine) -> dict[str, Any]:
    import torch

    on_gpu = machine.device.startswith("cuda")
    return {
        "versions": {"python": platform.python_version()} | {package: version(package) for package in PACKAGES},
        "device": machine.device,
        "device_name": torch.cuda.get_device_name(machine.device)
        if on_gpu
        else torch.backends.cpu.get_cpu_capability(),
        "threads": machine.threads,
        "gl_backend": machine.backend.name,
        "gl_renderer": machine.backend.renderer,
    }


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so each update would fault its activations in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
