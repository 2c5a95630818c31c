"""The agent for a CPU, where Python and needless passes over memory take much of an update."""

from collections.abc import Hashable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from q2bench.agent import trunk
from q2bench.agent.adam import FusableAdam
from q2bench.agent.agent import Agent, Due, Scalars
from q2bench.agent.program import Program
from q2bench.networks import PixelTrunk


class CompiledUpdate(NamedTuple):
    program: Program
    stepped: np.ndarray
    """Adam's rows."""
    logged: list[str]


class NativeAgent(Agent):
    """Runs each kind of update, from the batch to the targets' step, and each kind of action as one native program."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._policies: dict[Hashable, Program] = {}
        self._updates: dict[Due, CompiledUpdate] = {}
        for module in self.modules():
            if type(module) is PixelTrunk:
                module.forward = partial(trunk.features, module)  # type: ignore[method-assign]

    @property
    def files(self) -> list[Path]:
        """Of the programs that it has used."""
        return [program.file for program in (*self._policies.values(), *(u.program for u in self._updates.values()))]

    def policy(self, observations: Tensor, noise: Tensor | None = None) -> Tensor:
        inputs = [observations] if noise is None else [observations, noise]
        kind = observations.shape, observations.dtype, noise is None
        if kind not in self._policies:
            weights = [*self.backbone.encoder.trunk.parameters(), *self.backbone.actor.parameters()]
            self._policies[kind] = Program(super().policy, weights, inputs)
        return self._policies[kind](*inputs)

    def learn(self, due: Due, *inputs: Tensor) -> Scalars:
        if due not in self._updates:
            self._updates[due] = self._compile_update(due, inputs)
        program, stepped, logged = self._updates[due]
        self._adam.advance(stepped)
        return dict(zip(logged, program(*inputs).unbind(), strict=True))

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        # They point at Adam's earlier state.
        self._updates.clear()
        vars(self).pop("_adam", None)

    @cached_property
    def _adam(self) -> FusableAdam:
        return FusableAdam(self.optimisers)

    def _compile_update(self, due: Due, inputs: tuple[Tensor, ...]) -> CompiledUpdate:
        adam, traced = self._adam, []

        def learn(*inputs: Tensor) -> Tensor:
            steps, logged = self.gradients(due.objectives, *inputs)
            adam.step(steps)
            for target in due.targets:
                target.follow(self.config.tau)
            traced.append((adam.rows(steps), list(logged)))
            return torch.stack(list(logged.values()))

        program = Program(learn, [*self.parameters(), *self.buffers(), *adam.moments, adam.corrections], inputs)
        return CompiledUpdate(program, *traced[0])
