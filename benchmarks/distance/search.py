"""A lower bound on Q²'s true distance: the discounted reward gap under the best shared actions that a search finds.

A rough model only proposes the actions. The real simulator takes them and pays the rewards, so a poor model or a
poor search can make the bound loose, but not wrong.
"""

import numpy as np
from bodies import Simulator

CANDIDATES, ELITES, ROUNDS = 96, 8, 2


def lower_bounds(body, observations, actions, discount, steps, rng):
    """For pairs of observations [pair, side, :], whose sides take their own action first, and the same ones after."""
    pairs = [[Simulator(body).go_to(side) for side in pair] for pair in observations]
    plans = np.zeros((body.horizon, body.action_dim, len(pairs)), np.float32)
    found = np.zeros(len(pairs))
    for step in range(steps):
        found += discount**step * np.array(
            [abs(x.step(a) - y.step(b)) for (x, y), (a, b) in zip(pairs, actions, strict=True)]
        )
        states = np.array([[body.state_of(side.observation()) for side in pair] for pair in pairs], np.float32).T
        for _ in range(ROUNDS):
            plans = improved(body, states, plans, rng)
        actions = np.stack([plans[0].T] * 2, axis=1)
        plans = np.concatenate([plans[1:], np.zeros_like(plans[:1])])
    return found


def improved(body, states, plans, rng):
    """One round of the cross-entropy method, towards much reward on one side and little on the other."""
    noise = rng.standard_normal((*plans.shape, CANDIDATES), np.float32)
    # Large changes find a swing, and small ones keep a balance.
    sizes = np.geomspace(0.02, 1, CANDIDATES, dtype=np.float32)
    sizes[0] = 0
    noise[1:, ..., ::2] = 0.7 * (noise[1:, ..., ::2] + noise[:-1, ..., ::2])
    candidates = (plans[..., None] + sizes * noise).clip(-1, 1)
    states, gains = states[..., None].repeat(CANDIDATES, -1), 0
    for action in candidates:
        states, reward, hint = body.step(states, action[:, None])
        gains = gains + reward + hint - reward[::-1]
    elites = np.argsort(-gains.max(0), axis=-1)[:, :ELITES]
    weights = 0.5 ** np.arange(ELITES, dtype=np.float32)
    return np.take_along_axis(candidates, elites[None, None], axis=-1) @ (weights / weights.sum())
