"""On a GPU: updates, eager and captured, and agent steps a second as more runs share it.

`--device cpu` rehearses all but the capture.
"""

import argparse
import multiprocessing
import time

import torch
from timing import Timings, spread, table
from updates import ACTIONS, OBSERVATION, sampler, specs_by_name, update_of

from q2bench.agent.build import build_agent
from q2bench.campaign.checkup import paper_runs
from q2bench.envs import gl
from q2bench.training import process

EAGER = ("sac", "q2", "q2-8-pairs", "q2-bf16", "mico", "dbc")
CAPTURED = ("sac", "q2")
RANDOM_STEPS, WARM_UP_STEPS = 20, 10
SECONDS, TURNS = 2, 3


def time_updates(machine, calls):
    device, specs = torch.device(machine.device), specs_by_name()
    sample = sampler(device)
    specs["q2-bf16"] = paper_runs("agent.bf16=true", "params.actor_interval=1")[-1]

    def contender(name, graphs=False, tf32=False):
        update = update_of(build_agent(specs[name], OBSERVATION, ACTIONS, device, graphs), sample)

        def with_its_precision():  # It is one switch for the whole process.
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
            update()

        return with_its_precision

    updates = {name: contender(name) for name in EAGER} | {"q2, TF32": contender("q2", tf32=True)}
    if machine.cuda_graphs:
        updates |= {f"{name}, captured": contender(name, graphs=True) for name in CAPTURED}
        updates["q2, captured, TF32"] = contender("q2", graphs=True, tf32=True)
    timings = Timings(updates, TURNS, calls, wait=getattr(torch, device.type).synchronize)
    table(
        ("update", "ms", "× as fast as eager q2"),
        *((name, timings.milliseconds(name), spread(timings.ratios("q2", name))) for name in updates),
    )


def train_when_told(machine, parent):
    """A run of Q² on walker-walk, which trains for as many seconds as it is told and answers with its rate."""
    process.prepare(machine)
    from q2bench.envs.env import Env
    from q2bench.training.learner import Learner

    spec = paper_runs(f"train.initial_steps={RANDOM_STEPS}", "train.replay_capacity=10000")[-1]
    with Env(spec.key.task, spec.settings.env, spec.background, {}) as env:
        learner = Learner(spec, env, machine)
        for _ in range(RANDOM_STEPS + WARM_UP_STEPS):
            learner.step()
        while seconds := parent.recv():
            start, first = time.perf_counter(), learner.agent_steps
            while time.perf_counter() - start < seconds:
                learner.step()
            parent.send((learner.agent_steps - first) / (time.perf_counter() - start))


def time_sharing(machine, counts):
    processes, channels = multiprocessing.get_context("spawn"), []
    for _ in range(max(counts)):
        ours, theirs = processes.Pipe()
        processes.Process(target=train_when_told, args=(machine, theirs), daemon=True).start()
        theirs.close()
        channels.append(ours)

    def rate(count):
        for channel in channels[:count]:
            channel.send(SECONDS)
        return sum(channel.recv() for channel in channels[:count])

    rate(max(counts))  # Returns once all are ready.
    turns = [{count: rate(count) for count in counts} for _ in range(TURNS)]
    for channel in channels:
        channel.send(0)
    table(
        ("runs at once", "agent steps a second, in all", "× the fewest runs'"),
        *(
            (str(n), spread([turn[n] for turn in turns]), spread([turn[n] / turn[min(counts)] for turn in turns]))
            for n in counts
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--runs", type=int, nargs="+", default=[1, 2, 4, 8])
    options = parser.parse_args()
    on_gpu = options.device != "cpu"
    machine = process.Machine(options.device, 1, gl.choose(), cuda_graphs=on_gpu, replay_room=1e9)
    process.prepare(machine)
    print(process.provenance(machine))
    time_updates(machine, calls=50 if on_gpu else 1)
    time_sharing(machine, options.runs)


if __name__ == "__main__":
    main()
