"""Compare representation methods for pixel-based reinforcement learning."""

from importlib import import_module
from typing import Any

__all__ = ["compare", "load_results", "score_arrays"]


def __getattr__(name: str) -> Any:
    """Imported on first use: pandas would slow every command down."""
    if name not in __all__:
        raise AttributeError(f"module 'q2bench' has no attribute '{name}'")
    return getattr(import_module("q2bench.report.api"), name)
