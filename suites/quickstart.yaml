# SAC against Q² from pixels, made small enough for two CPU cores. It is a demonstration, and no evidence.
tasks: [walker-walk]
backgrounds: [clean]
methods:
  - {name: q2, params: {pairs: 4, hidden_dim: 256}}
  - sac
seeds: 2

env: {image_size: 48, frame_stack: 2, action_repeat: 8, render: draft}
# A short horizon and quick targets give early progress, at the price of the final return.
agent: {hidden_dim: 256, lr: 1e-3, tau: 0.05, discount: 0.9, random_shift: 2, center_pixels: true}
train: {steps: 48_000, initial_steps: 250, batch_size: 64}
eval: {every: 6000, episodes: 4}
