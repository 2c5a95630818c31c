"""Sending tensors to a GPU without waiting for it. That takes pinned memory."""

from functools import cache

import torch
from torch import Tensor


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    return (tensor.pin_memory() if device.type == "cuda" and tensor.is_cpu else tensor).to(device, non_blocking=True)


def upload_rows(table: Tensor, rows: Tensor, device: torch.device) -> Tensor:
    """`table[rows]`, from main memory. It travels on a stream of its own, while the GPU ends its earlier work."""
    pinned = torch.empty((len(rows), *table.shape[1:]), dtype=table.dtype, pin_memory=True)
    torch.index_select(table, 0, rows, out=pinned)
    copying, working = _copying_stream(device), torch.cuda.current_stream(device)
    with torch.cuda.stream(copying):
        uploaded = pinned.to(device, non_blocking=True)
    working.wait_stream(copying)
    uploaded.record_stream(working)  # Or its memory could be reused for the next batch while an update reads it.
    return uploaded


@cache
def _copying_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
