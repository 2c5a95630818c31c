"""A batch of transitions as losses see it: each encoding is computed at most once, and only if it is used."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from q2bench.networks import Encoder, Target


class Transitions(NamedTuple):
    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor


class Batch:
    def __init__(
        self,
        transitions: Transitions,
        encoder: Encoder,
        encoder_target: Target,
        policy: Callable[[Tensor], tuple[Tensor, Tensor]],
        noise: tuple[Tensor, Tensor],
    ) -> None:
        self.observation, self.action, self.reward, self.next_observation = transitions
        self.encoder = encoder
        self.encoder_target = encoder_target
        self._policy = policy
        self.policy_noise, self.next_policy_noise = noise  # SAC's ε at o and at o′.
        self.features: Tensor = encoder.trunk(self.observation)
        self.z: Tensor = encoder.projection(self.features)
        """E(o): the one encoding that carries gradient."""

    def __len__(self) -> int:
        return self.reward.shape[0]

    @cached_property
    def z_target(self) -> Tensor:
        """Ê(o)."""
        return self.encoder_target(self.observation)

    @cached_property
    def next_z_target(self) -> Tensor:
        """Ê(o′)."""
        return self.encoder_target(self.next_observation)

    @cached_property
    def next_features(self) -> Tensor:
        with torch.no_grad():
            return self.encoder.trunk(self.next_observation)

    @cached_property
    def next_z(self) -> Tensor:
        """sg E(o′)."""
        with torch.no_grad():
            return self.encoder.projection(self.next_features)

    @cached_property
    def policy(self) -> tuple[Tensor, Tensor]:
        """The actor's Gaussian at o, before the tanh: its mean and log σ."""
        with torch.enable_grad():  # The actor's loss needs the graph, whoever asks first.
            return self._policy(self.features.detach())

    @cached_property
    def policy_action(self) -> Tensor:
        """π(o): the policy's mean action, without gradient."""
        return self.policy[0].detach().tanh()
