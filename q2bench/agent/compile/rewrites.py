"""Operations that a CPU's compiled update does in another way, with the same mathematics.

A rewrite that returns NotImplemented leaves the operation to torch.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from q2bench.agent.compile.operators import operator
from q2bench.utils.processor import is_amd_with_avx512

aten = torch.ops.aten

SMALLEST_PRODUCT = 4_000_000
"""In multiplications. For a smaller one, the call from a program into Python costs what oneDNN saves."""


def rewrites() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {aten._foreach_norm.Scalar: _norms}
    # torch multiplies matrices with MKL, which uses AVX-512 on Intel's processors alone. oneDNN uses it on AMD's too.
    if is_amd_with_avx512():
        table |= {aten.mm.default: _mm, aten.addmm.default: _addmm, aten.addmm_.default: _addmm_in_place}
    return table


def _norms(tensors: list[Tensor], order: float = 2, dtype: torch.dtype | None = None) -> list[Tensor]:
    """One by one, so that each joins the pass that Adam makes over that gradient."""
    return [torch.linalg.vector_norm(tensor, order, dtype=dtype) for tensor in tensors]


def _mm(a: Tensor, b: Tensor) -> Any:
    return _product(a, b) if _suits_onednn(a, b) else NotImplemented


def _addmm(total: Tensor, a: Tensor, b: Tensor, **scales: float) -> Any:
    return total + _product(a, b) if _suits_onednn(a, b) and not scales else NotImplemented


def _addmm_in_place(total: Tensor, a: Tensor, b: Tensor, **scales: float) -> Any:
    return total.add_(_product(a, b)) if _suits_onednn(a, b) and not scales else NotImplemented


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    return a.dtype == torch.float32 and a.numel() * b.shape[1] >= SMALLEST_PRODUCT


@operator("product")
def _product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. It is an operator of our own because the compiler, given oneDNN's, would transpose `b` in memory."""
    # If there are gaps between its rows, oneDNN falls back on a loop that is far slower than the copy.
    dense = b if b.T.is_contiguous() else b.contiguous()
    return torch.ops.mkldnn._linear_pointwise(a, dense.T, None, "none", [], "")


torch.library.register_fake(_product, lambda a, b: a.new_empty(len(a), b.shape[1]))
