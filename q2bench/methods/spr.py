"""SPR (Schwarzer et al., ICLR 2021), adapted to a flat latent: predict the target's projection K steps ahead.

z̃ₖ = h(z̃ₖ₋₁, aₖ₋₁), from z̃₀ = E(o)
L = −Σₖ mean cos(q(g(z̃ₖ)), ĝ(Ê(oₖ)))          each oₖ augmented on its own
"""

import torch
from torch.nn.functional import cosine_similarity

from q2bench.methods.api import MLP, Batch, Loss, Method, Objective, Setup, Target
from q2bench.methods.params import SPRParams


class SPR(Method):
    Params = SPRParams

    def __init__(self, params: SPRParams, setup: Setup) -> None:
        super().__init__(params, setup)
        latent, hidden = setup.latent_dim, params.hidden_dim
        self.transition = MLP(latent + setup.action_dim, hidden, latent, layer_norm=True)
        self.projection = MLP(latent, hidden, latent)
        self.predictor = MLP(latent, hidden, latent)
        self.projection_target = Target(self.projection)

    def objectives(self) -> list[Objective]:
        return [Objective("spr", self.loss, [self.transition, self.projection, self.predictor], shapes_encoder=True)]

    def loss(self, batch: Batch) -> Loss:
        z, cosines = batch.z, []
        for step in batch.sequence[: self.params.sequence_length]:
            z = self.transition(z, step.action)
            target = self.projection_target(batch.encoder_target(batch.augment(step.next_observation)))
            cosines.append(cosine_similarity(self.predictor(self.projection(z)), target).mean())
        return -torch.stack(cosines).sum(), {}
