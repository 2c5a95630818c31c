"""Whose fault an error is. Errors are known by their words, since many of torch's are plain RuntimeErrors."""

import re

# torch's own allocators, the CUDA runtime, and cuBLAS, cuDNN and their like, which allocate for themselves.
OUT_OF_MEMORY = re.compile(
    r"out ?of ?memory|OUT_OF_MEMORY|MemoryError|_ALLOC_FAILED|_ALLOCATION_FAILED|can't allocate memory|bad_alloc",
    re.IGNORECASE,
)
OF_THE_GPU = re.compile(r"AcceleratorError|CUDA (driver )?error|cuDNN error|CU[A-Z]+_STATUS_|EGLError|GLError")


def describe(error: BaseException) -> str:
    """On one line. torch follows a CUDA error with lines of advice on debugging."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def is_out_of_memory(description: str) -> bool:
    return bool(OUT_OF_MEMORY.search(description))


def may_pass(error: Exception) -> bool:
    """Whether the cause lay in the machine rather than the run."""
    description = describe(error)
    return isinstance(error, OSError) or is_out_of_memory(description) or bool(OF_THE_GPU.search(description))
