"""The paper's theory on finite MDPs, exactly: for checking a claim or a learned metric against the true answer.

A state-action distance is an array D[x, a, y, b], and a state distance is D[x, y].
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

__all__ = [
    "MDP",
    "fixed_point",
    "mico_distance",
    "mico_operator",
    "optimal_q_values",
    "q2_distance",
    "q2_learning",
    "q2_operator",
    "state_distance",
]


@dataclass(frozen=True)
class MDP:
    transitions: np.ndarray
    """P[x, a, x′]."""
    rewards: np.ndarray
    """r[x, a]."""
    discount: float

    def __post_init__(self) -> None:
        if self.rewards.ndim != 2 or self.transitions.shape != (*self.rewards.shape, len(self.rewards)):
            raise ValueError("transitions must be [states, actions, states], and rewards [states, actions]")
        if (self.transitions < 0).any() or not np.allclose(self.transitions.sum(-1), 1):
            raise ValueError("each transitions[x, a] must be a probability distribution")
        if not 0 <= self.discount < 1:
            raise ValueError("discount must be in [0, 1)")

    @classmethod
    def random(
        cls, rng: np.random.Generator, states: int, actions: int, discount: float = 0.9, deterministic: bool = False
    ) -> "MDP":
        """Rewards are uniform in [0, 1), and each next-state distribution is uniform on the simplex, or one state."""
        if deterministic:
            transitions = np.eye(states)[rng.integers(states, size=(states, actions))]
        else:
            transitions = rng.dirichlet(np.ones(states), size=(states, actions))
        return cls(transitions, rng.random((states, actions)), discount)

    @property
    def reward_gaps(self) -> np.ndarray:
        """|r[x, a] − r[y, b]|."""
        return np.abs(np.subtract.outer(self.rewards, self.rewards))


def state_distance(distance: np.ndarray) -> np.ndarray:
    """D_S(x, y) = maxₐ D_SA([x, a], [y, a]): Eq. 6."""
    return np.einsum("xaya->xya", distance).max(-1)


def q2_operator(mdp: MDP, distance: np.ndarray) -> np.ndarray:
    """F_C of Eq. 7. The two next states are drawn independently."""
    p = mdp.transitions
    return mdp.reward_gaps + mdp.discount * np.tensordot(p @ state_distance(distance), p, axes=(2, 2))


def mico_operator(mdp: MDP, policy: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """F_M of Eq. 4, for a policy π[x, a]."""
    r = np.einsum("xa,xa->x", policy, mdp.rewards)
    p = np.einsum("xa,xay->xy", policy, mdp.transitions)
    return np.abs(np.subtract.outer(r, r)) + mdp.discount * p @ distance @ p.T


def fixed_point(
    operator: Callable[[np.ndarray], np.ndarray], start: np.ndarray, discount: float, tolerance: float = 1e-10
) -> np.ndarray:
    """Iterate a `discount`-contraction until Banach's bound puts it within `tolerance` of its fixed point."""
    value = operator(start)
    error_bound = np.abs(value - start).max() * discount / (1 - discount)
    while error_bound > tolerance:
        value = operator(value)
        error_bound *= discount
    return value


def q2_distance(mdp: MDP) -> np.ndarray:
    """D*_SA, the conservative state-action discrepancy of Definition 3.2."""
    return fixed_point(partial(q2_operator, mdp), np.zeros_like(mdp.reward_gaps), mdp.discount)


def mico_distance(mdp: MDP, policy: np.ndarray) -> np.ndarray:
    return fixed_point(partial(mico_operator, mdp, policy), np.zeros((len(policy), len(policy))), mdp.discount)


def optimal_q_values(mdp: MDP) -> np.ndarray:
    def bellman(q: np.ndarray) -> np.ndarray:
        return mdp.rewards + mdp.discount * mdp.transitions @ q.max(-1)

    return fixed_point(bellman, np.zeros_like(mdp.rewards), mdp.discount)


def q2_learning(mdp: MDP, sweeps: int, rng: np.random.Generator) -> np.ndarray:
    """Learn D*_SA from sampled transitions. Each sweep updates every pair, at a Robbins-Monro rate."""
    gaps = mdp.reward_gaps
    distance = np.zeros_like(gaps)
    for sweep in range(sweeps):
        # A draw for each side: a pair's next states are independent even where [x, a] = [y, b].
        next_x, next_y = (rng.multinomial(1, mdp.transitions).argmax(-1) for _ in range(2))
        target = gaps + mdp.discount * state_distance(distance)[next_x[:, :, None, None], next_y]
        distance += (target - distance) / (1 + (1 - mdp.discount) * sweep)
    return distance
