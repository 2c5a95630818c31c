"""The backbone that every method shares: SAC's networks and its three losses."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from q2bench.config import AgentConfig
from q2bench.methods.base import Loss, Setup
from q2bench.methods.batch import Batch
from q2bench.networks import MLP, Encoder, PixelTrunk, StateTrunk, Target, linear

MIN_LOG_STD, MAX_LOG_STD = -10.0, 2.0


def squashed_sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """a = tanh(μ + σε), and log π(a)."""
    u = mean + log_std.exp() * noise
    gaussian = -noise.square() / 2 - log_std - math.log(2 * math.pi) / 2
    # log(1 − tanh²u), in a form that stays finite where tanh saturates.
    squash = 2 * (math.log(2) - u - functional.softplus(-2 * u))
    return u.tanh(), (gaussian - squash).sum(-1)


def default_latent_map(config: AgentConfig) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(config.latent_dim), nn.Tanh() if config.latent_tanh else nn.Identity())


class Actor(nn.Module):
    """The trunk's features to a Gaussian's mean and log σ, through a projection of its own."""

    def __init__(self, features: int, action_dim: int, config: AgentConfig) -> None:
        super().__init__()
        self.projection = nn.Sequential(linear(features, config.latent_dim), default_latent_map(config))
        self.head = MLP(config.latent_dim, config.hidden_dim, config.hidden_dim, 2 * action_dim)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self.head(self.projection(features)).chunk(2, dim=-1)
        return mean, MIN_LOG_STD + (MAX_LOG_STD - MIN_LOG_STD) * (spread.tanh() + 1) / 2


class TwinCritic(nn.Module):
    def __init__(self, action_dim: int, config: AgentConfig) -> None:
        super().__init__()
        widths = (config.latent_dim + action_dim, config.hidden_dim, config.hidden_dim, 1)
        self.q1, self.q2 = MLP(*widths), MLP(*widths)

    def forward(self, z: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        return self.q1(z, action).squeeze(-1), self.q2(z, action).squeeze(-1)


class Backbone(nn.Module):
    def __init__(self, config: AgentConfig, setup: Setup, latent_map: Callable[[nn.Module], nn.Module]) -> None:
        super().__init__()
        self.discount = config.discount
        self.target_entropy = -float(setup.action_dim)
        channels, *image = setup.observation_shape
        trunk = (
            PixelTrunk(channels, image[0], config.center_pixels, config.bf16)
            if image
            else StateTrunk(channels, config.hidden_dim)
        )
        to_latent = linear(trunk.width, config.latent_dim)
        self.actor = Actor(trunk.width, setup.action_dim, config)
        self.critic = TwinCritic(setup.action_dim, config)
        # Last, so that a map with random weights of its own leaves the others as they are for every method.
        self.encoder = Encoder(trunk, nn.Sequential(to_latent, latent_map(default_latent_map(config))))
        self.encoder_target = Target(self.encoder, config.target_interval)
        self.critic_target = Target(self.critic, config.target_interval)
        self.log_alpha = nn.Parameter(torch.tensor(math.log(config.initial_temperature)))

    def critic_loss(self, batch: Batch) -> Loss:
        with torch.no_grad():
            mean, log_std = self.actor(batch.next_features)
            next_action, log_prob = squashed_sample(mean, log_std, batch.next_policy_noise)
            next_q = torch.minimum(*self.critic_target(batch.next_z_target, next_action))
            # Episodes end only by their time limit, which always bootstraps.
            target = batch.reward + self.discount * (next_q - self.log_alpha.exp() * log_prob)
        q1, q2 = self.critic(batch.z, batch.action)
        loss = (q1 - target).square().mean() + (q2 - target).square().mean()
        return loss, {"q": (q1 + q2).mean() / 2, "q_target": target.mean(), "latent_std": batch.z.std(0).mean()}

    def actor_loss(self, batch: Batch) -> Loss:
        action, log_prob = squashed_sample(*batch.policy, batch.policy_noise)
        q = torch.minimum(*self.critic(batch.z.detach(), action))
        return (self.log_alpha.exp().detach() * log_prob - q).mean(), {}

    def temperature_loss(self, batch: Batch) -> Loss:
        with torch.no_grad():
            entropy = -squashed_sample(*batch.policy, batch.policy_noise)[1].mean()
        alpha = self.log_alpha.exp()
        return alpha * (entropy - self.target_entropy), {"alpha": alpha, "entropy": entropy}
