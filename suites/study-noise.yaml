# Does a metric help when most of the input is irrelevant? See docs/studies/noise.
# `noise` puts 32 Gaussian values after cartpole's 5 and ball_in_cup's 8.
tasks: [cartpole-swingup, ball_in_cup-catch]
backgrounds: [clean, noise]
methods: [sac, q2, mico, dbc, dbc-normed, mico-sa, q2-a]
seeds: 5

env: {observation: state, action_repeat: 8}
# A short horizon and quick targets let SAC learn both tasks in 4,000 agent steps.
agent: {hidden_dim: 128, lr: 1e-3, tau: 0.05, discount: 0.95}
train: {steps: 32_000, initial_steps: 250, batch_size: 64}
eval: {every: 4000, episodes: 5}

overrides:
  - set: {params.hidden_dim: 256, params.pairs: 4}

# The paper's, as far as they carry over to states. They were put here after the study had run.
claims:
  - {name: Q² leads on clean backgrounds, method: q2, leads: all, background: clean}
  - {name: MICo is near SAC, method: mico, near: sac, within: 0.05}
  - {name: DBC is below SAC, method: [dbc, dbc-normed], below: sac}
  - {name: Q²-a is poor, method: q2-a, below: sac}
  - {name: MICo-SA is near MICo, method: mico-sa, near: mico, within: 0.05}
