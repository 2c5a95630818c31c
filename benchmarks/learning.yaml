# A check that the implementations learn: every run should end above a return of 750.
tasks: [cartpole-swingup]
backgrounds: [clean]
methods:
  - {name: q2, params: {pairs: 8, hidden_dim: 256}}
  - sac
  - drq-v2
seeds: 3

env: {observation: state, action_repeat: 8}
agent: {hidden_dim: 256, lr: 1e-3, tau: 0.01}
train: {steps: 64_000, initial_steps: 500, batch_size: 64}
eval: {every: 16_000, episodes: 5}

overrides:
  # At SAC's rate, DDPG's tanh can saturate for good.
  - when: {method: drq-v2}
    set:
      agent: {hidden_dim: 128, lr: 3e-4, tau: 0.05, discount: 0.96}
      backbone: {noise_steps: 12_000}
      train: {steps: 160_000}
      eval: {every: 32_000}
