"""SVEA (Hansen, Su and Wang, NeurIPS 2021): the critic sees a strong augmentation too, but its target never does.

L = Σ_Q [mean (Q(E(o), a) − y)² + mean (Q(E(conv(o)), a) − y)²] / 2
"""

from torch import Tensor

from q2bench.methods.api import Batch, Critic, Method, NoParams, Objective, random_convolution


class SVEA(Method):
    Params = NoParams

    def objectives(self) -> list[Objective]:
        return []

    def shaped_critic_loss(self, batch: Batch, critic: Critic) -> Tensor:
        y = critic.target()
        strong_z = batch.encoder(random_convolution(batch.observation, batch.z.dtype))
        return (critic.error(batch.z, y) + critic.error(strong_z, y)) / 2
