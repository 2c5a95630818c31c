"""Draws pairs of transitions from replay, and bounds Q²'s true distance for each from below. Prints them as CSV."""

import argparse
import csv
import json
import os
import sys

import numpy as np
from bodies import BODIES
from replays import transitions_of
from search import lower_bounds

PAIRS, DISCOUNT = 32, 0.99
STEPS = 400
"""What comes after them is worth 1.8% of the bound at most."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replay", help="The results of replay.yaml.")
    parser.add_argument("--task", action="append", choices=BODIES)
    arguments = parser.parse_args()
    os.environ["MUJOCO_GL"] = "disable"
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["task", "at_least", "observations", "actions"])
    for task in arguments.task or BODIES:
        rng, data = np.random.default_rng(0), transitions_of(arguments.replay, BODIES[task])
        rows = rng.choice(len(data.action), (PAIRS, 2), replace=False)
        observations, actions = (column.numpy()[rows].astype(float).round(6) for column in data[:2])
        found = lower_bounds(BODIES[task], observations, actions, DISCOUNT, STEPS, rng)
        for value, *sides in zip(found, observations, actions, strict=True):
            table.writerow([task, f"{value:.1f}", *(json.dumps(each.tolist()) for each in sides)])
