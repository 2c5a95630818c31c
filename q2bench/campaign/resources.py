"""How many runs train at once, on which devices, with how many threads."""

import os
import re
from dataclasses import dataclass

import psutil

from q2bench.config import RunSpec
from q2bench.envs.gl import Backend
from q2bench.errors import InputError
from q2bench.training.process import Machine

GB = 1e9
# A paper-sized run without its replay: torch, two simulators, the networks and an update's activations.
PROCESS_BYTES = {"cpu": 1.5 * GB, "cuda": 3 * GB}
RUNS_PER_GPU = 4
MAX_AUTO_THREADS = 8


@dataclass(frozen=True)
class Request:
    """The options `--device`, `--jobs` and `--threads`. None leaves the choice to `slots`."""

    device_type: str | None
    gpus: list[int] | None
    jobs: int | None
    threads: int | None

    @classmethod
    def parse(cls, device: str, jobs: str, threads: int | None) -> "Request":
        match = re.fullmatch(r"auto|cpu|cuda(?::(\d+(?:,\d+)*))?", device.lower().replace(" ", ""))
        if not match:
            raise InputError(f"--device {device}: choose auto, cpu, cuda, or numbered GPUs such as cuda:0,1.")
        if jobs.lower() != "auto" and not (jobs.isdecimal() and int(jobs) > 0):
            raise InputError(f"--jobs {jobs}: give auto, or a whole number from 1 up.")
        return cls(
            device_type=None if match[0] == "auto" else match[0].partition(":")[0],
            gpus=[int(index) for index in match[1].split(",")] if match[1] else None,
            jobs=int(jobs) if jobs.isdecimal() else None,
            threads=threads,
        )

    def devices(self, gpu_count: int) -> list[str]:
        if self.device_type == "cpu" or (self.device_type is None and not gpu_count):
            return ["cpu"]
        if not gpu_count:
            raise InputError(
                "--device cuda: torch finds no GPU. Check nvidia-smi and torch's build, or use --device cpu."
            )
        if self.gpus and max(self.gpus) >= gpu_count:
            raise InputError(f"--device: there is no cuda:{max(self.gpus)}. Choose from 0 to {gpu_count - 1}.")
        return [f"cuda:{index}" for index in self.gpus or range(gpu_count)]

    def slots(self, specs: list[RunSpec], gpu_count: int, backend: Backend) -> list[Machine]:
        """`specs` are all that were asked for, finished or not, so that a command always gives one thread count."""
        devices = self.devices(gpu_count)
        device_type = devices[0].partition(":")[0]
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        jobs = self.jobs
        if jobs is None:
            run_bytes = PROCESS_BYTES[device_type] + max(map(replay_bytes, specs))
            limits = [cores // (self.threads or 1), int(psutil.virtual_memory().total // run_bytes)]
            jobs = max(1, min(limits if device_type == "cpu" else [*limits, RUNS_PER_GPU * len(devices)]))
        jobs = min(jobs, len(specs))
        threads = self.threads or (min(MAX_AUTO_THREADS, max(1, cores // jobs)) if device_type == "cpu" else 1)
        return [Machine(devices[slot % len(devices)], threads, backend) for slot in range(jobs)]


def replay_bytes(spec: RunSpec) -> int:
    """The frames of a full replay. States are small beside the process itself."""
    settings = spec.settings
    frame_bytes = 3 * settings.env.image_size**2 if settings.env.observation == "pixels" else 0
    return settings.replay_size * frame_bytes
