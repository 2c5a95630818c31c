"""The cores and the memory that this process may use. A container or a Slurm job has less than its machine."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def available_cores() -> int:
    quotas = [*_read("", "cpu.max"), *_read("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    shares = [max(1, math.floor(quota / period)) for quota, period in quotas]
    return min([len(os.sched_getaffinity(0)), *shares])


def available_memory() -> int:
    limits = [*_read("", "memory.max"), *_read("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def free_memory() -> int:
    """What of it nobody else is using."""
    return min(available_memory(), psutil.virtual_memory().available)


def _read(controller: str, *files: str) -> Iterator[list[int]]:
    """The limits in these files, for this process's group and each above it. Version 2 has no controller's name."""
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            for group in (Path(path), *Path(path).parents):
                paths = [CGROUPS / controller / group.relative_to("/") / file for file in files]
                words = [word for path in paths if path.exists() for word in path.read_text().split()]
                if words and all(map(str.isdecimal, words)):  # No limit is written as max or −1.
                    yield list(map(int, words))
