"""Replay that stores each frame once and rebuilds the stacks when it is sampled."""

import math

import numpy as np
import torch

from q2bench.methods.batch import Transitions


class Replay:
    """The latest `capacity` transitions. Call `start` with each episode's first frame, and `add` after each step."""

    def __init__(self, capacity: int, stack: int, episode_length: int, frame: np.ndarray, action_dim: int) -> None:
        # Besides a frame for each transition: each episode's first, and those that the oldest stack reaches back to.
        slots = capacity + math.ceil(capacity / episode_length) + stack + 2
        self.frames = np.empty((slots, *frame.shape), frame.dtype)
        self.windows = np.empty((capacity, stack + 1), np.int64)
        """For each transition, the slots of o's frames and then that of the frame which o′ adds."""
        self.actions = np.empty((capacity, action_dim), np.float32)
        self.rewards = np.empty(capacity, np.float32)
        self.recent = np.zeros(stack, np.int64)
        """The slots of the present observation's frames."""
        self.frames_added = 0
        self.transitions_added = 0

    def __len__(self) -> int:
        return min(self.transitions_added, len(self.rewards))

    def start(self, frame: np.ndarray) -> None:
        self.recent[:] = self._store(frame)

    def add(self, action: np.ndarray, reward: float, next_frame: np.ndarray) -> None:
        row = self.transitions_added % len(self.rewards)
        self.windows[row] = *self.recent, self._store(next_frame)
        self.actions[row], self.rewards[row] = action, reward
        self.recent[:] = self.windows[row, 1:]
        self.transitions_added += 1

    def sample(self, size: int, rng: np.random.Generator, device: torch.device) -> Transitions:
        """Uniformly, with replacement. The draw does not depend on `capacity` until replay is full."""
        rows = rng.integers(len(self), size=size)
        windows, actions, rewards = (
            torch.from_numpy(array).to(device, non_blocking=True)
            for array in (self.frames[self.windows[rows]], self.actions[rows], self.rewards[rows])
        )
        return Transitions(windows[:, :-1].flatten(1, 2), actions, rewards, windows[:, 1:].flatten(1, 2))

    def _store(self, frame: np.ndarray) -> int:
        slot = self.frames_added % len(self.frames)
        self.frames[slot] = frame
        self.frames_added += 1
        return slot
