"""One update of each method at the paper's sizes, on walker-walk's shapes, against the baselines and the floor.

Updates are compiled, which takes a minute or two for each method the first time.
"""

import argparse
import math
import multiprocessing
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from baselines import PlainQ2, stable_baselines_update
from timing import Timings, judge, spread, table
from torch.utils.flop_counter import FlopCounterMode

from q2bench.agent.build import build_agent
from q2bench.agent.compile.paths import UpdatePath
from q2bench.campaign.machine.capacity import available_cores
from q2bench.envs.gl import NO_RENDERING
from q2bench.suite.resolve import load_suite
from q2bench.training import process
from q2bench.training.replay import Replay

OBSERVATION, ACTIONS, BATCH = (9, 84, 84), 6, 128
REPLAY_SIZE = 2000
MATRIX_SIDE = 2048
PLAIN, SB3 = "Q² as printed", "Stable-Baselines3"
PATHS = UpdatePath.EAGER, UpdatePath.NATIVE
EAGER = ", eager"
HELPED = ", with Q2Bench's allocator setting"


def sampler(device, size=OBSERVATION[-1]):
    """A function that draws sequences from a replay of random frames."""
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(REPLAY_SIZE + 1, 3, size, size), dtype=np.uint8)
    replay = Replay(REPLAY_SIZE, REPLAY_SIZE + 1, OBSERVATION[0] // 3, frames[0], ACTIONS, device)
    replay.start(frames[0])
    for frame in frames[1:]:
        replay.add(rng.uniform(-1, 1, ACTIONS), rng.uniform(0, 2), frame)
    return lambda rows=BATCH, steps=1: replay.sample_sequences(rows, steps, rng, device)


def specs_by_name():
    return {spec.key.method: spec for spec in load_suite(str(Path(__file__).with_suffix(".yaml"))).runs}


def update_of(learner, sample, rows=BATCH, steps=1):
    return lambda: learner.update(*sample(rows, steps))


def baseline(name):
    device = torch.device("cpu")
    sample = sampler(device)
    if name == PLAIN:
        return update_of(PlainQ2(OBSERVATION[0], ACTIONS), sample)
    return partial(stable_baselines_update(*sample(REPLAY_SIZE), device), BATCH)


def serve(name, threads, parent):
    torch.set_num_threads(threads)
    update = baseline(name)
    with suppress(EOFError):
        while parent.recv():
            parent.send(update())


def in_its_own_process(name, threads):
    """As its users run it. In this process, glibc has been told to keep freed memory."""
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    processes.Process(target=serve, args=(name, threads, theirs), daemon=True).start()

    def update():
        ours.send(True)
        ours.recv()

    return update


def gigaflops(update):
    """Of the products and convolutions. The mean of two updates, since some objectives are due every second one."""
    in_place = {torch.ops.aten.addmm_: lambda total, left, right, **_: 2 * math.prod(left) * right[1]}
    with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        update()
        update()
    return counter.get_total_flops() / 2e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=available_cores())
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--methods", nargs="*", help="those of updates.yaml to time beside sac and q2")
    options = parser.parse_args()
    process.prepare(process.Machine("cpu", options.threads, NO_RENDERING))
    device = torch.device("cpu")
    samplers = cache(partial(sampler, device))
    wanted = specs_by_name().keys() if options.methods is None else ("sac", "q2", *options.methods)
    updates, work = {}, {}
    for name, spec in specs_by_name().items():
        if name in wanted:
            shape = spec.observation_shape
            eager, native = (build_agent(spec, shape, ACTIONS, device, path) for path in PATHS)
            update = partial(update_of, sample=samplers(shape[-1]), steps=eager.horizon)
            updates[name], work[name] = update(native), gigaflops(update(eager))
            if name in ("sac", "q2"):
                updates[name + EAGER], work[name + EAGER] = update(eager), work[name]
    for name in (PLAIN, SB3):
        updates[name + HELPED] = baseline(name)
        work[name + HELPED] = gigaflops(updates[name + HELPED])
    for name in (PLAIN, SB3):
        updates[name], work[name] = in_its_own_process(name, options.threads), work[name + HELPED]
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE)
    products = {  # Which library is faster depends on the processor, and updates use both.
        "torch's product": lambda: matrix @ matrix,
        "oneDNN's product": lambda: torch.ops.mkldnn._linear_pointwise(matrix, matrix, None, "none", [], ""),
    }
    timings = Timings(updates | products, options.turns, calls=2)
    rates = 2 * MATRIX_SIDE**3 / 1e9 / np.min([timings.seconds[name] for name in products], axis=0)

    def over_floor(name):
        return rates * timings.seconds[name] / work[name]

    print(f"An update with its sampling: {options.threads} threads, torch {torch.__version__}, {options.turns} turns.")
    print(f"The floor is at {spread(rates)} GFLOP/s.")
    table(
        ("method", "ms", "× sac", "GFLOP", "× its floor"),
        *(
            (n, timings.milliseconds(n), spread(timings.ratios(n, "sac")), f"{work[n]:.1f}", spread(over_floor(n)))
            for n in updates
        ),
    )
    judge("Q², times its floor", over_floor("q2"), at_most=1.8)
    judge(f"sac, times as fast as {SB3}{HELPED}", timings.ratios(SB3 + HELPED, "sac"), at_least=2.2)
    print(f"q2, times as fast as {PLAIN}{HELPED}: {spread(timings.ratios(PLAIN + HELPED, 'q2'))}.")
    for name in ("sac", "q2"):
        print(f"{name}, times as fast as{EAGER[1:]}: {spread(timings.ratios(name + EAGER, name))}.")


if __name__ == "__main__":
    main()
