"""A compiled update at the paper's sizes, with its large matrix products done by oneDNN, against the same by MKL.

Q2Bench takes oneDNN on AMD's processors with AVX-512. This script tries both on any processor.
"""

import argparse
from unittest.mock import patch

import torch
from timing import Timings, spread, table
from updates import ACTIONS, sampler, update_of

from q2bench.agent.build import build_agent
from q2bench.agent.compile import rewrites
from q2bench.agent.compile.paths import UpdatePath
from q2bench.envs.gl import NO_RENDERING
from q2bench.suite.resolve import load_suite
from q2bench.training import process

CPU = torch.device("cpu")
METHODS, LIBRARIES = ("sac", "q2"), ("MKL", "oneDNN")


def compiled(spec, library, sample):
    update = update_of(build_agent(spec, spec.observation_shape, ACTIONS, CPU, UpdatePath.NATIVE), sample)
    with patch.object(rewrites, "is_amd_with_avx512", lambda: library == "oneDNN"):
        update()
    return update


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=9)
    options = parser.parse_args()
    process.prepare(process.Machine("cpu", options.threads, NO_RENDERING))
    specs, sample = {spec.key.method: spec for spec in load_suite("study-full-size").runs}, sampler(CPU)
    updates = {(name, library): compiled(specs[name], library, sample) for name in METHODS for library in LIBRARIES}
    timings = Timings(updates, options.turns, calls=4)

    def row(name):
        by_mkl, by_onednn = ((name, library) for library in LIBRARIES)
        times = timings.milliseconds(by_mkl), timings.milliseconds(by_onednn)
        return name, *times, spread(timings.ratios(by_mkl, by_onednn))

    table(("method", "ms with MKL", "ms with oneDNN", "times as fast"), *map(row, METHODS))


if __name__ == "__main__":
    main()
