"""The agent: a SAC backbone that holds a method, with every optimiser and the routing of every gradient."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from q2bench.agent.augment import random_shift
from q2bench.agent.sac import Backbone, squashed_sample
from q2bench.config import AgentConfig
from q2bench.methods.base import Method, Objective
from q2bench.methods.batch import Batch, Transitions
from q2bench.networks import Target

Gradients = dict[nn.Parameter, Tensor]


@dataclass(frozen=True)
class Outcome:
    """An objective evaluated on a batch."""

    loss: Tensor
    logged: dict[str, Tensor]
    own: Gradients
    encoder: Gradients


def parameters_of(parts: Iterable[nn.Module | nn.Parameter]) -> list[nn.Parameter]:
    found = (p for part in parts for p in (part.parameters() if isinstance(part, nn.Module) else [part]))
    return [p for p in dict.fromkeys(found) if p.requires_grad]


class Agent(nn.Module):
    """The backbone draws from `generator` and the method from torch's global stream.

    So with one seed, runs of two methods differ only by what the methods do to the encoder.
    """

    def __init__(self, backbone: Backbone, method: Method, config: AgentConfig, generator: torch.Generator) -> None:
        super().__init__()
        self.backbone = backbone
        self.method = method
        self.config = config
        self.generator = generator
        self.updates = 0
        self.weight: float = getattr(method.params, "weight", 1.0)

        self.objectives = [
            Objective("critic", backbone.critic_loss, [backbone.critic], shapes_encoder=True),
            Objective("actor", backbone.actor_loss, [backbone.actor], every=config.actor_interval),
            Objective("temperature", backbone.temperature_loss, [backbone.log_alpha], every=config.actor_interval),
            *method.objectives(),
        ]
        self.targets = [module for module in self.modules() if isinstance(module, Target)]
        self.trained_by = {objective.name: parameters_of(objective.trains) for objective in self.objectives}
        self.encoder_parameters = parameters_of([backbone.encoder])

        def adam(parameters: list[nn.Parameter], lr: float = config.lr, **options: Any) -> torch.optim.Adam:
            return torch.optim.Adam(parameters, lr, fused=True, **options)

        self.optimisers = {
            objective.name: adam(self.trained_by[objective.name], weight_decay=objective.weight_decay)
            for objective in self.objectives
            if self.trained_by[objective.name]
        }
        self.optimisers["temperature"] = adam([backbone.log_alpha], config.temperature_lr, betas=(0.5, 0.999))
        self.optimisers["encoder by critic"] = adam(self.encoder_parameters)
        # Adam would divide a scaled loss out again, so `weight` scales the step.
        self.optimisers["encoder by method"] = adam(self.encoder_parameters, config.lr * self.weight)

    @property
    def device(self) -> torch.device:
        return self.backbone.log_alpha.device

    @torch.no_grad()
    def act(self, observations: np.ndarray, explore: bool) -> np.ndarray:
        """For each observation a sampled action, or the mean one, which draws nothing from any random stream."""
        features = self.backbone.encoder.trunk(torch.as_tensor(observations, device=self.device))
        mean, log_std = self.backbone.actor(features)
        action = squashed_sample(mean, log_std, self._noise(mean))[0] if explore else mean.tanh()
        return action.cpu().numpy()

    def update(self, transitions: Transitions) -> dict[str, Tensor]:
        """Take every due gradient at the present parameters, then step. Returns scalars that stay on the device."""
        self.updates += 1
        outcomes = self.differentiate(transitions, [o for o in self.objectives if self.updates % o.every == 0])
        logged = self._diagnostics(outcomes)

        by_critic: Gradients = {}
        by_method: Gradients = {}
        for name, outcome in outcomes.items():
            self._step(name, outcome.own)
            _accumulate(by_critic if name == "critic" else by_method, outcome.encoder)
        if self.config.joint_loss:
            _accumulate(by_critic, {p: self.weight * gradient for p, gradient in by_method.items()})
        else:
            self._step("encoder by method", by_method)
        self._step("encoder by critic", by_critic)

        for target in self.targets:
            if self.updates % target.every == 0:
                target.follow(self.config.tau)
        return logged

    def differentiate(self, transitions: Transitions, objectives: list[Objective]) -> dict[str, Outcome]:
        """Each objective's loss and gradients, from one encoding of the batch. Changes no parameter."""
        batch = self.batch(transitions)
        outcomes = {}
        for objective in objectives:
            own = self.trained_by[objective.name]
            shaped = self.encoder_parameters if objective.shapes_encoder else []
            loss, logged = objective.loss(batch)
            found = torch.autograd.grad(loss, own + shaped, retain_graph=True, allow_unused=True)
            gradients = {p: gradient for p, gradient in zip(own + shaped, found, strict=True) if gradient is not None}
            outcomes[objective.name] = Outcome(
                loss.detach(),
                {name: value.detach() for name, value in logged.items()},
                own={p: gradients[p] for p in own if p in gradients},
                encoder={p: gradients[p] for p in shaped if p in gradients},
            )
        return outcomes

    def batch(self, transitions: Transitions) -> Batch:
        if self.config.random_shift:
            transitions = transitions._replace(
                observation=random_shift(transitions.observation, self.config.random_shift, self.generator),
                next_observation=random_shift(transitions.next_observation, self.config.random_shift, self.generator),
            )
        noise = self._noise(transitions.action), self._noise(transitions.action)
        return Batch(transitions, self.backbone.encoder, self.backbone.encoder_target, self.backbone.actor, noise)

    def training_state(self) -> dict[str, Any]:
        on_gpu = self.device.type == "cuda"
        return {
            "weights": self.state_dict(),
            "optimisers": {name: optimiser.state_dict() for name, optimiser in self.optimisers.items()},
            "updates": self.updates,
            "device_type": self.device.type,
            "backbone_rng": self.generator.get_state(),
            "method_rng": torch.get_rng_state(),
            "method_cuda_rng": torch.cuda.get_rng_state(self.device) if on_gpu else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state["weights"])
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        self.updates = state["updates"]
        torch.set_rng_state(state["method_rng"])
        # CPU and CUDA generators are different algorithms: a run that changes between them keeps its fresh streams.
        if state["device_type"] == self.device.type:
            self.generator.set_state(state["backbone_rng"])
            if self.device.type == "cuda":
                torch.cuda.set_rng_state(state["method_cuda_rng"], self.device)

    def _noise(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self.generator, dtype=like.dtype, device=like.device)

    def _step(self, optimiser: str, gradients: Gradients) -> None:
        if not gradients:
            return
        for parameter, gradient in gradients.items():
            # Fused Adam walks memory in order, so a gradient must be laid out as its parameter is.
            same_layout = gradient.stride() == parameter.stride()
            parameter.grad = gradient if same_layout else torch.empty_like(parameter).copy_(gradient)
        self.optimisers[optimiser].step()
        for parameter in gradients:
            parameter.grad = None

    def _diagnostics(self, outcomes: dict[str, Outcome]) -> dict[str, Tensor]:
        logged: dict[str, Tensor] = {}
        for name, outcome in outcomes.items():
            logged |= {f"{name}_loss": outcome.loss, **outcome.logged}
            for label, gradients in ((name, outcome.own), (f"{name}_encoder", outcome.encoder)):
                if gradients:
                    logged[f"{label}_grad_norm"] = nn.utils.get_total_norm(list(gradients.values()))
        if "distance" in logged:
            logged["distance_to_bound"] = logged["distance"] / self.method.bound
        return logged


def _accumulate(total: Gradients, more: Gradients) -> None:
    for parameter, gradient in more.items():
        total[parameter] = total[parameter] + gradient if parameter in total else gradient
