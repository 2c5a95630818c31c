"""Rendering against `physics.render()` on the paper's tasks, and what distractors add to a step."""

from contextlib import ExitStack
from functools import partial
from statistics import median

import numpy as np
from timing import Timings, judge, spread, table

from q2bench.backgrounds.background import CLEAN
from q2bench.backgrounds.clips.store import ClipSet
from q2bench.backgrounds.presets import PRESETS
from q2bench.config.settings import EnvConfig
from q2bench.config.tasks import TASKS
from q2bench.envs import gl
from q2bench.suite.backgrounds import parse_background
from q2bench.suite.resolve import load_suite
from q2bench.training import process

QUALITIES = ("exact", "fast", "draft")
STOCK = "physics.render()"
POSES, STEPS_BETWEEN_POSES = 10, 20
TURNS, CALLS = 7, 5


def rendering(task):
    """The timings, and each quality's mean pixel error along an episode of random actions."""
    from dm_control import suite

    from q2bench.envs.camera import Camera

    envs = {name: suite.load(*task.split("-"), task_kwargs={"random": 0}) for name in (STOCK, *QUALITIES)}
    draw = {name: Camera(envs[name].physics, EnvConfig(render=name)).render for name in QUALITIES}
    draw[STOCK] = partial(envs[STOCK].physics.render, 84, 84, camera_id=0)
    rng, errors = np.random.default_rng(0), []
    for env in envs.values():
        env.reset()
    for _ in range(POSES):
        for action in rng.uniform(-1, 1, (STEPS_BETWEEN_POSES, *envs[STOCK].action_spec().shape)):
            for env in envs.values():
                env.step(action)
        truth = draw[STOCK]().astype(int)
        errors.append([np.abs(draw[name]() - truth).mean() for name in QUALITIES])
    timings = Timings(draw, TURNS, CALLS)
    for env in envs.values():
        env.physics.free()
    return timings, dict(zip(QUALITIES, np.mean(errors, axis=0), strict=True))


def over_clean(task, quality, background):
    from q2bench.envs.env import Env

    frames = np.random.default_rng(0).integers(256, size=(300, 84, 84, 3), dtype=np.uint8)
    clips = {"video": ClipSet(frames, np.array([0]), np.array([len(frames)]), ["noise"], "")}
    with ExitStack() as stack:
        steps = {}
        for name, each in (("clean", CLEAN), ("video", background)):
            env = stack.enter_context(Env(TASKS[task], EnvConfig(render=quality), each, clips))
            env.reset(0)
            steps[name] = partial(env.step, np.zeros(env.action_dim))
        return Timings(steps, TURNS, 2 * CALLS).ratios("video", "clean")


def main():
    backend = gl.choose()
    process.prepare(process.Machine("cpu", 1, backend))
    tasks = list(dict.fromkeys(spec.key.task for spec in load_suite("paper").runs))
    timings, errors = {}, {}
    for task in tasks:
        timings[task], errors[task] = rendering(task)
    speed_ups = {name: {task: timings[task].ratios(STOCK, name) for task in tasks} for name in QUALITIES}
    print(f"A frame of 84×84 on one thread, drawn with {backend.renderer}. {TURNS} turns.")
    table(
        ("task", f"{STOCK} ms", *(f"{name}: × as fast, error of 255" for name in QUALITIES)),
        *(
            (t, timings[t].milliseconds(STOCK), *(f"{spread(speed_ups[q][t])}, {errors[t][q]:.2f}" for q in QUALITIES))
            for t in tasks
        ),
    )
    for name, target in zip(QUALITIES, (1, 5, 25), strict=True):
        judge(f"{name}, times as fast on its worst task", min(speed_ups[name].values(), key=median), at_least=target)
    for name, target in (("exact", 0), ("fast", 1)):
        judge(f"{name}, pixel error on its worst task", [max(errors[task][name] for task in tasks)], at_most=target)
    for source, target in (("video", 1.15), ("dcs-hard-dynamic", 1.25)):
        background = parse_background({"source": "video", "preset": source if source in PRESETS else None}, ())
        for name in QUALITIES:
            worst = max((over_clean(task, name, background) for task in tasks), key=median)
            judge(f"{name}, a step on {source} over one on clean, on its worst task", worst, at_most=target)


if __name__ == "__main__":
    main()
