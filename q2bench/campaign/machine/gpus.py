"""The GPUs of this machine: whether torch can use them, and what each can take now."""

import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from q2bench.campaign.workers.group import ChildError, ask
from q2bench.training.failures import describe

PROBE_SECONDS = 180
NVIDIA_SMI_SECONDS = 60
LEAST_FREE_BYTES = 1e9
OLDEST_DRIVERS = {"11": 450, "12": 525, "13": 580}
"""By CUDA's major version."""
OLDER_BUILD = "install torch's CUDA 12.6 build (cu126), as pytorch.org/get-started/locally shows"


class Torch(NamedTuple):
    version: str
    cuda: str | None
    """The CUDA that it was built for."""
    gpu_count: int
    complaint: str = ""
    """Its warning about CUDA."""


class Card(NamedTuple):
    device: str
    model: str = ""
    """With the driver's version."""
    free_bytes: float = 0
    problem: str = ""
    """Why nothing can train on it."""

    @property
    def is_mig_slice(self) -> bool:
        return " MIG " in self.model


def look_at_torch() -> Torch:
    """For a child."""
    import torch

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    complaints = (str(warning.message) for warning in caught)
    complaint = next((text for text in complaints if text.startswith("CUDA initialization")), "")
    return Torch(str(torch.__version__), torch.version.cuda, count, complaint.partition(" (Triggered")[0])


def why_a_gpu_is_idle(torch: Torch) -> str | None:
    """The cause and the remedy, if this machine has a GPU and torch cannot use it."""
    if torch.gpu_count or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return None
    listing = _nvidia_smi("name,driver_version")
    if "version mismatch" in listing:
        return "NVIDIA's driver was updated, and the old one is still loaded. Restart the machine"
    if not (listed := re.match(r"(.+), (\d+)(\.[\d.]+)$", listing, re.MULTILINE)):
        return f'torch cannot use the GPU: "{torch.complaint}". See what nvidia-smi says' if torch.complaint else None
    has = f"this machine has a GPU ({listed[1]}, with driver {listed[2]}{listed[3]})"
    if not torch.cuda:
        return f"{has}, but torch {torch.version} is built for the CPU only. Install a CUDA build of torch"
    if int(listed[2]) < (oldest := OLDEST_DRIVERS.get(torch.cuda.partition(".")[0], 0)):
        remedy = "Update the driver" + (f", or {OLDER_BUILD}" if int(listed[2]) >= OLDEST_DRIVERS["12"] else "")
        return f"{has}, but torch is built for CUDA {torch.cuda}, which needs driver {oldest} or later. {remedy}"
    says = f': "{torch.complaint}"' if torch.complaint else ""
    return f"{has}, but torch cannot use it{says}. Check CUDA_VISIBLE_DEVICES, or {OLDER_BUILD}"


def survey(devices: list[str]) -> list[Card]:
    with ThreadPoolExecutor(max(1, len(devices))) as threads:
        return list(threads.map(probe, devices))


def probe(device: str, while_waiting: Callable[[], None] = lambda: None) -> Card:
    """In a process of its own, since a bad card may take that with it."""
    try:
        return ask(partial(_try_card, device), PROBE_SECONDS, while_waiting)
    except ChildError as error:
        return Card(device, problem=f"it fails a small test ({error.cause})")


def mps_is_running() -> bool:
    """NVIDIA's Multi-Process Service. A process that finds its pipe uses it unasked."""
    return Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps"), "control").exists()


def _try_card(device: str) -> Card:
    import torch
    from torch.nn.functional import conv2d

    driver = _nvidia_smi("driver_version").partition("\n")[0] or "unknown"
    card = Card(device, f"{torch.cuda.get_device_name(device)}, driver {driver}")
    try:
        # One kernel each of torch, cuBLAS and cuDNN.
        ones = torch.ones(8, 8, 8, 8, device=device)
        total = conv2d(ones @ ones, ones).sum().item()
        free, _ = torch.cuda.mem_get_info(device)
    except RuntimeError as error:
        if "no kernel image" in str(error):
            return card._replace(problem=f"this build of torch has no kernels for it. To use it, {OLDER_BUILD}")
        return card._replace(problem=f"it fails a small test ({describe(error)})")
    if total != 8**6:
        return card._replace(problem="it gets a small sum wrong")
    if free < LEAST_FREE_BYTES:
        return card._replace(problem=f"only {free / 1e6:,.0f} MB of its memory is free")
    return card._replace(free_bytes=free)


def _nvidia_smi(fields: str) -> str:
    """A line for each card, or its complaint."""
    if not shutil.which("nvidia-smi"):
        return ""
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=NVIDIA_SMI_SECONDS).stdout.strip()
    except subprocess.TimeoutExpired:
        return ""
