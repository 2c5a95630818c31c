"""CURL (Srinivas, Laskin and Abbeel, ICML 2020): two crops of one observation must find each other in the batch.

L = −meanᵢ log softmaxⱼ(zᵢᵀ W kⱼ)ᵢ          kⱼ = Ê(another crop of oⱼ)
"""

import torch
from torch import nn

from q2bench.methods.api import Batch, Loss, Method, MethodParams, Objective, Setup


class CURL(Method):
    def __init__(self, params: MethodParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.bilinear = nn.Parameter(torch.rand(setup.latent_dim, setup.latent_dim))

    def objectives(self) -> list[Objective]:
        return [Objective("curl", self.loss, [self.bilinear], shapes_encoder=True)]

    def loss(self, batch: Batch) -> Loss:
        keys = batch.encoder_target(batch.augment(batch.raw_observation))
        logits = batch.z @ self.bilinear @ keys.T
        return -logits.log_softmax(dim=1).diagonal().mean(), {}
