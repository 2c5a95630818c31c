# Does Q²'s distance pass the paper's own bound, and what holds it? See docs/studies/bound.
tasks: [cartpole-swingup]
backgrounds: [clean]
methods:
  - q2
  - {name: q2-clamped, use: q2, params: {clamp_target: true}}
  - {name: q2-port, use: q2, params: {input_noise: 0.05, huber_reward: true, metric_interval: 2}}
  # Two controls that take no maximum over actions.
  - {name: q2-random, use: q2, params: {next_action: random}}
  - mico-sa
  - sac
seeds: 5

env: {observation: state, action_repeat: 8}
# The distance grows with the moves of its target network, so quick targets bring it on early.
agent: {hidden_dim: 128, lr: 1e-3, tau: 0.05}
train: {steps: 64_000, initial_steps: 250, batch_size: 64}
eval: {every: 8000, episodes: 4}

overrides:
  - set: {params.hidden_dim: 256, params.pairs: 4}
