"""DrQ (Kostrikov, Yarats and Fergus, ICLR 2021): the critic learns from two random shifts of o and of o′.

y = (y(o′₁) + y(o′₂)) / 2
L = Σᵥ Σ_Q mean (Q(E(oᵥ), a) − y)²
"""

from torch import Tensor

from q2bench.methods.api import Batch, Critic, Method, NoParams, Objective


class DrQ(Method):
    Params = NoParams

    def objectives(self) -> list[Objective]:
        return []

    def shaped_critic_loss(self, batch: Batch, critic: Critic) -> Tensor:
        y = (critic.target() + critic.target(batch.augment(batch.raw_bootstrap_observation))) / 2
        second_z = batch.encoder(batch.augment(batch.raw_observation))
        return critic.error(batch.z, y) + critic.error(second_z, y)
