"""Python functions as operators that a compiled program can call."""

from collections.abc import Callable
from typing import Any

import torch


def operator(name: str) -> Callable[[Callable[..., Any]], Any]:
    """Like torch's `custom_op`, for a function that changes no input and returns new tensors.

    `custom_op` checks that at every call, which costs a few percent of a small update.
    """

    def define(function: Callable[..., Any]) -> Any:
        torch.library.define(f"q2bench::{name}", torch.library.infer_schema(function, mutates_args=()))
        torch.library.impl(f"q2bench::{name}", "cpu", function)
        return getattr(torch.ops.q2bench, name).default

    return define
