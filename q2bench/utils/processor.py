"""Which CPU this is, and what compiles for it."""

import os
from functools import cache
from pathlib import Path

# What x86 and Arm call the model and its instruction sets.
FIELDS = ("model name", "flags", "CPU part", "Features")


@cache
def processor() -> str:
    """Code that was compiled where this is the same runs here."""
    return "\n".join(
        sorted({line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith(FIELDS)})
    )


def is_amd_with_avx512() -> bool:
    return "AMD" in processor() and "avx512f" in processor()


def compiler() -> str:
    """The one that torch takes."""
    return os.environ.get("CXX", "g++")
