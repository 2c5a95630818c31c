# A check that the implementations learn: every run should end above a return of 750.
tasks: [cartpole-swingup]
backgrounds: [clean]
methods:
  - {name: q2, params: {pairs: 8, hidden_dim: 256}}
  - sac
  - drq-v2
  - {name: q2-on-ddpg, use: q2, params: {pairs: 8, hidden_dim: 256}, set: {agent.backbone: ddpg, agent.n_step: 3}}
seeds: 3

env: {observation: state, action_repeat: 8}
agent: {hidden_dim: 256, lr: 1e-3, tau: 0.01}
backbone: {noise_steps: 4000}
train: {steps: 64_000, initial_steps: 500, batch_size: 64}
eval: {every: 16_000, episodes: 5}
