"""The matrix products that a compiled update hands to oneDNN, on whatever processor runs these tests."""

from itertools import product

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from q2bench.agent.compile import program, rewrites
from q2bench.utils import processor

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")

SIDE = 160
LAYOUTS = {
    "rows": lambda: torch.randn(SIDE, SIDE),
    "columns": lambda: torch.randn(SIDE, SIDE).T,
    "some rows": lambda: torch.randn(2 * SIDE, SIDE)[SIDE:],
    "rows with gaps": lambda: torch.randn(SIDE, 2 * SIDE)[:, SIDE:],
    "columns with gaps": lambda: torch.randn(SIDE, 2 * SIDE)[:, SIDE:].T,
    "one row repeated": lambda: torch.randn(SIDE).expand(SIDE, SIDE),
}


@pytest.fixture(autouse=True)
def on_amd(monkeypatch):
    monkeypatch.setattr(rewrites, "is_amd_with_avx512", lambda: True)
    torch.manual_seed(0)


def goes_to_onednn(function, *tensors):
    """Either way, it must give what torch does."""
    graph = make_fx(function, rewrites.rewrites())(*tensors)
    torch.testing.assert_close(graph(*tensors), function(*tensors), rtol=1e-4, atol=1e-4, equal_nan=True)
    return "q2bench.product" in graph.code


def test_a_product_is_torchs_in_every_layout_and_never_takes_onednns_slow_loop(capfd):
    with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
        for left, right in product(LAYOUTS.values(), repeat=2):
            assert goes_to_onednn(lambda a, b: a @ b, left(), right())
    kernels = [line for line in capfd.readouterr().out.splitlines() if ",inner_product," in line]
    assert kernels
    assert not [line for line in kernels if ",inner_product,ref" in line]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b: torch.addmm(a[0], a, b), True),
        (lambda a, b: ((total := b.clone()).addmm_(a, b), total), True),
        (lambda a, b: a.log() @ b, True),  # A NaN must reach the loss.
        (lambda a, b: torch.addmm(a[0], a, b, beta=0.5), False),
        (lambda a, b: b.clone().addmm_(a, b, alpha=2), False),
        (lambda a, b: a.double() @ b.double(), False),
        (lambda a, b: a[:8] @ b, False),
    ],
)
def test_only_large_plain_float32_products_are_handed_over(function, expected):
    assert goes_to_onednn(function, *torch.randn(2, SIDE, SIDE)) == expected


@pytest.mark.compiled
def test_a_compiled_program_learns_through_onednn():
    layer, inputs = torch.nn.Linear(SIDE, 2 * SIDE), torch.randn(SIDE, SIDE)

    def gradient(inputs):
        return torch.autograd.grad(layer(inputs).relu().square().mean(), layer.weight)[0]

    torch.testing.assert_close(program.Program(gradient, [*layer.parameters()], [inputs])(inputs), gradient(inputs))


@pytest.mark.parametrize(
    ("model", "flags", "expected"),
    [("AMD EPYC", "avx2 avx512f", True), ("AMD EPYC", "avx2", False), ("Intel(R) Xeon(R)", "avx2 avx512f", False)],
)
def test_other_processors_keep_mkl(monkeypatch, model, flags, expected):
    monkeypatch.setattr(processor, "processor", lambda: f"flags : {flags}\nmodel name : {model}")
    monkeypatch.setattr(rewrites, "is_amd_with_avx512", processor.is_amd_with_avx512)
    assert goes_to_onednn(lambda a, b: a @ b, *torch.randn(2, SIDE, SIDE)) == expected
