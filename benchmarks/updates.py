"""Milliseconds for one update of each method at the paper's sizes, on walker-walk's shapes.

The methods take turns, so that a busy spell on the machine falls on all of them.
"""

import argparse
import statistics
import time

import numpy as np

from q2bench.envs.gl import NO_RENDERING
from q2bench.methods.registry import BUILT_INS
from q2bench.suite.resolve import load_suite
from q2bench.training import process

WALKER_ACTIONS = 6
REPLAY_SIZE = 2000
UPDATES_IN_A_TURN = 2


def filled_replay(settings, rng):
    from q2bench.training.replay import Replay

    frames = rng.integers(256, size=(REPLAY_SIZE + 1, 3, *[settings.env.image_size] * 2), dtype=np.uint8)
    replay = Replay(REPLAY_SIZE, settings.env.stack, REPLAY_SIZE, frames[0], WALKER_ACTIONS)
    replay.start(frames[0])
    for frame in frames[1:]:
        replay.add(rng.uniform(-1, 1, WALKER_ACTIONS), rng.uniform(0, 2), frame)
    return replay


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or cuda:0")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=10)
    options = parser.parse_args()
    process.prepare(process.Machine(options.device, options.threads, NO_RENDERING))
    import torch

    from q2bench.agent.build import build_agent

    specs = load_suite(__file__.removesuffix(".py") + ".yaml").runs
    assert {spec.code.use for spec in specs} == set(BUILT_INS), "updates.yaml lacks a built-in method"
    settings, device, rng = specs[0].settings, torch.device(options.device), np.random.default_rng(0)
    replay = filled_replay(settings, rng)
    shape = (3 * settings.env.stack, settings.env.image_size, settings.env.image_size)
    agents = {spec.key.method: build_agent(spec, shape, WALKER_ACTIONS, device) for spec in specs}

    def milliseconds(agent):
        start = time.perf_counter()
        for _ in range(UPDATES_IN_A_TURN):
            logged = agent.update(replay.sample(settings.train.batch_size, rng, device))
        logged["critic_loss"].item()  # Waits for a GPU.
        return (time.perf_counter() - start) * 1000 / UPDATES_IN_A_TURN

    _warm_up, *turns = ({name: milliseconds(agent) for name, agent in agents.items()} for _ in range(options.turns + 1))
    print(f"{options.device}, {options.threads} threads, torch {torch.__version__}, {options.turns} turns")
    print(f"{'method':<16}{'median ms':>10}{'range':>14}{'× sac':>8}")
    for name in agents:
        times = [turn[name] for turn in turns]
        ratio = statistics.median(turn[name] / turn["sac"] for turn in turns)
        print(f"{name:<16}{statistics.median(times):>10.0f}{f'{min(times):.0f} to {max(times):.0f}':>14}{ratio:>8.2f}")


if __name__ == "__main__":
    main()
