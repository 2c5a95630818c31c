"""Adds a sample of all that this release stores: python -m tests.stored.make NAME

Run it whenever a format's version rises. Earlier samples are never made again.
"""

import shutil
import sys
from contextlib import chdir
from pathlib import Path

from q2bench.envs import gl
from q2bench.training import process

SUITE = """
    tasks: [cartpole-balance]
    backgrounds: [{name: cars, grayscale: false}, noise]
    methods: [{name: q2, params: {hidden_dim: 8}}]
    seeds: 1
    env: {image_size: 31, frame_stack: 1, action_repeat: 50, render: draft}
    agent: {hidden_dim: 8, latent_dim: 4}
    train: {steps: 1500, initial_steps: 10, batch_size: 4}
    eval: {every: 500, episodes: 2}
    log: {every: 500}
    overrides:
      - {when: {background: cars}, set: {eval.backgrounds: ["cars:held-out"]}}
      - {when: {background: noise}, set: {env.observation: state, train.keep_checkpoint: true}}
"""


def main(name):
    process.prepare(process.Machine("cpu", 1, gl.choose()))
    from tests.helpers import fading, q2bench, write, write_video

    folder = Path(__file__).parent / name
    folder.mkdir()
    with chdir(folder):
        write_video("cars/red.mp4", fading(3, (1, 0, 0)))
        write_video("cars/blue.mp4", fading(3, (0, 0, 1)))
        q2bench("prepare-backgrounds", "--videos=cars", "--size=31", "--held-out=0.5")
        q2bench("run", write("sample.yaml", SUITE), "--device=cpu", "--threads=1")
        q2bench("report", "results")
        shutil.copy("report/sample/scores.csv", "scores.csv")
        for scratch in ("cars", "report", "results/sample/.claims"):
            shutil.rmtree(scratch)
        for extra in [*Path().rglob("log.txt"), *Path().rglob("*.png"), *Path().rglob("*.jpg")]:
            extra.unlink()


if __name__ == "__main__":
    main(sys.argv[1])
