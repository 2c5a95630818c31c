"""What the updates are timed against: Q² as the paper prints it, Stable-Baselines3's SAC, and a plain DrQ-v2."""

import copy
import math
from itertools import pairwise

import torch
from torch import nn
from torch.distributions import Normal

LATENT, HIDDEN, EMBEDDING, FEATURES = 50, 1024, 32, 1568
RATE, TAU, DISCOUNT = 3e-4, 0.005, 0.99


def mlp(*widths):
    layers = [layer for inputs, outputs in pairwise(widths) for layer in (nn.Linear(inputs, outputs), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def convolutions(channels, strides=(2, 2, 2, 1)):
    sizes = zip((channels, 32, 32, 32), strides, strict=True)
    layers = [layer for inputs, stride in sizes for layer in (nn.Conv2d(inputs, 32, 3, stride), nn.ReLU())]
    return nn.Sequential(*layers, nn.Flatten())


def projection():
    return nn.Sequential(nn.Linear(FEATURES, LATENT), nn.LayerNorm(LATENT), nn.Tanh())


def join(*tensors):
    return torch.cat(tensors, dim=-1)


def all_pairs(x):
    """xᵢ and xⱼ for all N² ordered pairs."""
    return x.repeat_interleave(len(x), dim=0), x.repeat(len(x), 1)


class PlainQ2(nn.Module):
    """Algorithms 1 and 2. Every loss encodes for itself and takes its own step, on all N² pairs."""

    def __init__(self, channels, actions):
        super().__init__()
        self.encoder = nn.Sequential(convolutions(channels), projection())
        self.actor = nn.Sequential(projection(), mlp(LATENT, HIDDEN, HIDDEN, 2 * actions))
        self.critics = nn.ModuleList(mlp(LATENT + actions, HIDDEN, HIDDEN, 1) for _ in range(2))
        self.phi = mlp(LATENT + actions, HIDDEN, EMBEDDING)
        self.psi = mlp(2 * LATENT, HIDDEN, actions)
        self.log_alpha = nn.Parameter(torch.tensor(math.log(0.1)))
        self.followed = self.encoder, self.critics, self.phi
        self.targets = nn.ModuleList(copy.deepcopy(self.followed)).requires_grad_(False)
        trained = {
            "critic": [*self.encoder.parameters(), *self.critics.parameters()],
            "actor": self.actor.parameters(),
            "alpha": [self.log_alpha],
            "phi": [*self.encoder.parameters(), *self.phi.parameters()],
            "psi": self.psi.parameters(),
        }
        self.optimisers = {name: torch.optim.Adam(parameters, RATE) for name, parameters in trained.items()}

    def step(self, name, loss):
        self.optimisers[name].zero_grad()
        loss.backward()
        self.optimisers[name].step()

    def policy(self, observation):
        mean, log_std = self.actor(self.encoder[0](observation).detach()).chunk(2, dim=-1)
        gaussian = Normal(mean, (6 * log_std.tanh() - 4).exp(), validate_args=False)
        u = gaussian.rsample()
        return u.tanh(), (gaussian.log_prob(u) - (1 - u.tanh().square() + 1e-6).log()).sum(-1)

    def state_distance(self, phi, z):
        x, y = all_pairs(z)
        action = self.psi(join(x + y, (x - y).abs())).tanh()
        return (phi(join(x, action)) - phi(join(y, action)).detach()).abs().sum(-1)

    def update(self, transitions):
        action, reward = transitions.action, transitions.reward
        observation, next_observation = transitions.observation / 255, transitions.next_observation / 255
        encoder_target, critics_target, phi_target = self.targets
        alpha = self.log_alpha.exp()

        def q(critics, z, action):
            return torch.stack([critic(join(z, action)).squeeze(-1) for critic in critics])

        with torch.no_grad():
            next_action, log_prob = self.policy(next_observation)
            next_q = q(critics_target, encoder_target(next_observation), next_action).amin(0)
            target = reward + DISCOUNT * (next_q - alpha * log_prob)
        self.step("critic", (q(self.critics, self.encoder(observation), action) - target).square().mean(1).sum())

        sampled, log_prob = self.policy(observation)
        value = q(self.critics, self.encoder(observation).detach(), sampled).amin(0)
        self.step("actor", (alpha.detach() * log_prob - value).mean())
        self.step("alpha", (alpha * (action.shape[1] - log_prob.detach())).mean())

        with torch.no_grad():
            gap = torch.sub(*all_pairs(reward[:, None])).abs().squeeze(-1)
            target = gap + DISCOUNT * self.state_distance(phi_target, encoder_target(next_observation))
        left, right = all_pairs(join(self.encoder(observation), action))
        self.step("phi", ((self.phi(left) - self.phi(right).detach()).abs().sum(-1) - target).square().mean())
        self.step("psi", -self.state_distance(self.phi, self.encoder(observation).detach()).mean())

        with torch.no_grad():
            for online, trailing in zip(self.followed, self.targets, strict=True):
                for theirs, mine in zip(online.parameters(), trailing.parameters(), strict=True):
                    mine.lerp_(theirs, TAU)


def stable_baselines_update(transitions, device):
    """One update of its SAC, with the same networks and a shared encoder, from its own replay of `transitions`."""
    import gymnasium
    from stable_baselines3 import SAC
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    class Shapes(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 255, tuple(transitions.observation.shape[1:]), "uint8")
        action_space = gymnasium.spaces.Box(-1, 1, tuple(transitions.action.shape[1:]))

    class Encoder(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, LATENT)
            self.layers = nn.Sequential(convolutions(space.shape[0]), projection())

        def forward(self, observations):
            return self.layers(observations)

    networks = {"features_extractor_class": Encoder, "share_features_extractor": True, "net_arch": [HIDDEN, HIDDEN]}
    size = len(transitions.reward)
    sac = SAC("CnnPolicy", Shapes(), RATE, buffer_size=size, policy_kwargs=networks, device=device)
    sac.set_logger(Logger(None, []))
    columns = transitions.observation, transitions.next_observation, transitions.action, transitions.reward
    for row in zip(*(column.cpu().numpy() for column in columns), strict=True):
        sac.replay_buffer.add(*row, False, [{}])
    return lambda batch_size: sac.train(1, batch_size)


class PlainDrQV2(nn.Module):
    """Its paper's Algorithm 1, with the networks, the bilinear shift and the steps that its authors describe."""

    def __init__(self, channels, actions, n_step=3):
        super().__init__()
        self.discount = DISCOUNT**n_step

        def head():
            return nn.Sequential(nn.Linear(32 * 35 * 35, LATENT), nn.LayerNorm(LATENT), nn.Tanh())

        self.encoder = convolutions(channels, (2, 1, 1, 1))
        self.actor = nn.Sequential(head(), mlp(LATENT, HIDDEN, HIDDEN, actions), nn.Tanh())
        self.critic = nn.ModuleList([head(), *(mlp(LATENT + actions, HIDDEN, HIDDEN, 1) for _ in range(2))])
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        self.optimisers = [
            torch.optim.Adam(each.parameters(), 1e-4) for each in (self.encoder, self.critic, self.actor)
        ]

    def encode(self, frames, pad=4):
        n, _, size, _ = frames.shape
        padded, side = nn.functional.pad(frames.float(), (pad,) * 4, "replicate"), size + 2 * pad
        centres = (2 * torch.arange(size) + 1) / side - 1
        grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), dim=-1)
        grid = grid + torch.randint(2 * pad + 1, (n, 1, 1, 2)) * 2 / side
        return self.encoder(nn.functional.grid_sample(padded, grid, align_corners=False) / 255 - 0.5)

    def least_q(self, critic, features, deviation=0.5):
        noisy = self.actor(features)
        noisy = noisy + (deviation * torch.randn_like(noisy)).clamp(-0.3, 0.3)
        return self.q(critic, features, noisy + (noisy.clamp(-1, 1) - noisy).detach()).amin(0)

    def q(self, critic, features, action):
        inputs = join(critic[0](features), action)
        return torch.stack([twin(inputs).squeeze(-1) for twin in critic[1:]])

    def step(self, optimisers, loss):
        for each in optimisers:
            each.zero_grad()
        loss.backward()
        for each in optimisers:
            each.step()

    def update(self, *sequence):
        features = self.encode(sequence[0].observation)
        with torch.no_grad():
            target = sum(DISCOUNT**k * step.reward for k, step in enumerate(sequence))
            target = target + self.discount * self.least_q(self.target, self.encode(sequence[-1].next_observation))
        self.step(
            self.optimisers[:2], (self.q(self.critic, features, sequence[0].action) - target).square().mean(1).sum()
        )
        self.step(self.optimisers[2:], -self.least_q(self.critic, features.detach()).mean())
        with torch.no_grad():
            for theirs, mine in zip(self.critic.parameters(), self.target.parameters(), strict=True):
                mine.lerp_(theirs, 0.01)
