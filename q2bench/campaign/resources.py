"""How many runs train at once, on which devices, with how many threads."""

import re
from dataclasses import dataclass
from itertools import cycle, islice

from q2bench.campaign.limits import available_cores, available_memory
from q2bench.config import RunSpec
from q2bench.envs.gl import Backend
from q2bench.errors import InputError
from q2bench.training.process import Machine

GB = 1e9
# A paper-sized run without its replay: torch, the simulators, the networks and an update's activations.
PROCESS_BYTES = {"cpu": 1.5 * GB, "cuda": 3 * GB}
GPU_WORK_BYTES = 2.5 * GB
"""On the GPU: a CUDA context, a GL context, the networks and the activations of each kind of update."""
RUNS_PER_GPU = 4
MAX_AUTO_THREADS = 8


@dataclass(frozen=True)
class Request:
    """The options `--device`, `--jobs`, `--threads` and `--cuda-graphs`. None leaves the choice to `slots`."""

    device_type: str | None
    gpus: list[int] | None
    jobs: int | None
    threads: int | None
    cuda_graphs: bool

    @classmethod
    def parse(cls, device: str, jobs: str, threads: int | None, cuda_graphs: bool = False) -> "Request":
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
            cuda_graphs=cuda_graphs,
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

    def slots(self, specs: list[RunSpec], gpu_memory: list[int], backend: Backend) -> list[Machine]:
        """`specs` are all that were asked for, finished or not, so that a command always gives one thread count."""
        gpus = {device: gpu_memory[int(device[5:])] for device in self.devices(len(gpu_memory)) if device != "cpu"}
        cores, memory = available_cores(), available_memory()
        if self.jobs:
            return self._spread(min(self.jobs, len(specs)), gpus, cores, backend)
        most = min(len(specs), cores // (self.threads or 1))
        if gpus:
            most = min(most, len(gpus) * min(RUNS_PER_GPU, int(min(gpus.values()) // GPU_WORK_BYTES)))
        largest = max(specs, key=replay_bytes)
        plans = (self._spread(jobs, gpus, cores, backend) for jobs in range(most, 1, -1))
        fitting = (plan for plan in plans if sum(run_bytes(largest, slot) for slot in plan) <= memory)
        return next(fitting, self._spread(1, gpus, cores, backend))

    def _spread(self, jobs: int, gpus: dict[str, int], cores: int, backend: Backend) -> list[Machine]:
        if not gpus:
            return [Machine("cpu", self.threads or min(MAX_AUTO_THREADS, max(1, cores // jobs)), backend)] * jobs
        devices = list(islice(cycle(gpus), jobs))
        room = {device: gpus[device] / devices.count(device) - GPU_WORK_BYTES for device in set(devices)}
        return [Machine(device, self.threads or 1, backend, self.cuda_graphs, room[device]) for device in devices]


def run_bytes(spec: RunSpec, machine: Machine) -> float:
    """Of main memory, once replay is full."""
    replay = replay_bytes(spec)
    return PROCESS_BYTES[machine.device.partition(":")[0]] + (0 if replay <= machine.replay_room else replay)


def replay_bytes(spec: RunSpec) -> int:
    """The frames of a full replay. States are small beside the process itself."""
    settings = spec.settings
    frame_bytes = 3 * settings.env.image_size**2 if settings.env.observation == "pixels" else 0
    return settings.replay_size * frame_bytes
