"""A batch of transitions as losses see it: each encoding is computed at most once, and only if it is used."""

from functools import cached_property
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from q2bench.networks import Encoder, Target


class Transitions(NamedTuple):
    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor


class Networks(Protocol):
    """What a batch needs of the backbone."""

    encoder: Encoder
    encoder_target: Target
    actor: nn.Module

    def action(self, policy: Any) -> Tensor: ...


class Batch:
    def __init__(self, transitions: Transitions, networks: Networks, noise: tuple[Tensor, Tensor]) -> None:
        self.observation, self.action, self.reward, self.next_observation = transitions
        self.encoder, self.encoder_target = networks.encoder, networks.encoder_target
        self._networks = networks
        self.policy_noise, self.next_policy_noise = noise  # The backbone's ε at o and at o′.
        self.features: Tensor = self.encoder.trunk(self.observation)
        self.z: Tensor = self.encoder.projection(self.features)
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
    def policy(self) -> Any:
        """The actor's output at o. SAC's is a Gaussian before the tanh: its mean and log σ."""
        with torch.enable_grad():  # The actor's loss needs the graph, whoever asks first.
            return self._networks.actor(self.features.detach())

    @cached_property
    def policy_action(self) -> Tensor:
        """π(o): the policy's mean action, without gradient."""
        return self._networks.action(self.policy).detach()
