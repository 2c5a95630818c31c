"""DeepMDP (Gelada et al., ICML 2019): a latent model, and no metric.

L = NLL(μ, σ; sg E(o′)) + MSE(R(z, a), r)
"""

from q2bench.methods.base import Loss, Method, Objective, Setup
from q2bench.methods.batch import Batch
from q2bench.methods.models import MODEL_WEIGHT_DECAY, GaussianModel, RewardModel
from q2bench.methods.params import ModelParams


class DeepMDP(Method):
    Params = ModelParams

    def __init__(self, params: ModelParams, setup: Setup) -> None:
        super().__init__(params, setup)
        inputs = setup.latent_dim + setup.action_dim
        self.transition = GaussianModel(inputs, params.hidden_dim, setup.latent_dim)
        self.reward = RewardModel(inputs, params.hidden_dim)

    def objectives(self) -> list[Objective]:
        models = [self.transition, self.reward]
        return [Objective("deepmdp", self.loss, models, shapes_encoder=True, weight_decay=MODEL_WEIGHT_DECAY)]

    def loss(self, batch: Batch) -> Loss:
        transition_loss = self.transition(batch.z, batch.action).nll(batch.next_z)
        reward_loss = self.reward.squared_error(batch.reward, batch.z, batch.action)
        return transition_loss + reward_loss, {"transition_loss": transition_loss, "reward_loss": reward_loss}
