"""The benchmarks take too long to run here, so these tests only keep them in step with the code that they time."""

import importlib
import runpy

import pytest
import torch

from q2bench.agent.compile.paths import UpdatePath
from q2bench.envs.gl import NO_RENDERING
from q2bench.methods.registry import BUILT_INS
from q2bench.training.process import Machine
from tests.helpers import ROOT

BENCHMARKS = ROOT / "benchmarks"
SCRIPTS = [str(file.relative_to(BENCHMARKS)) for file in sorted(BENCHMARKS.rglob("*.py"))]


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_benchmark_finds_all_that_it_imports(script, monkeypatch):
    monkeypatch.syspath_prepend((BENCHMARKS / script).parent)
    assert runpy.run_path(str(BENCHMARKS / script))["__doc__"]


def test_every_method_that_needs_no_download_is_timed(benchmark):
    timed = {spec.code.use for spec in benchmark("updates").specs_by_name().values()}
    assert timed == BUILT_INS.keys() - {"pie-g"}


@pytest.mark.parametrize(("name", "steps"), [("PlainQ2", 1), ("PlainDrQV2", 3)])
def test_a_plain_transcription_learns_from_our_replay(benchmark, name, steps):
    updates = benchmark("updates")
    learner = getattr(benchmark("baselines"), name)(updates.OBSERVATION[0], updates.ACTIONS)
    weights = next(learner.encoder.parameters())
    before = weights.clone()
    updates.update_of(learner, updates.sampler(torch.device("cpu")), rows=4, steps=steps)()
    assert not weights.equal(before)


@pytest.mark.slow
def test_the_gpus_benchmark_builds_its_contenders(benchmark):
    updates = benchmark("gpu").ready_updates(Machine("cpu", 1, NO_RENDERING, UpdatePath.EAGER))
    assert {"sac", "q2", "q2, TF32"} < updates.keys()


@pytest.mark.slow
def test_the_benchmark_of_frames_finds_exact_frames_exact(benchmark):
    _, errors = benchmark("frames").rendering("cartpole-swingup")
    assert errors["exact"] == 0 < errors["draft"]
