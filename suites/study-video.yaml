# What does real video behind the body cost each method? See docs/studies/video.
tasks: [walker-stand]
backgrounds: [clean, driving]
methods: [sac, drq, mico, q2, q2-stable]
seeds: 5

env: {image_size: 39, frame_stack: 2, action_repeat: 5, render: draft}
agent:
  {hidden_dim: 256, strides: [2, 2, 2], lr: 1e-3, tau: 0.05, discount: 0.9, n_step: 3, random_shift: 2, center_pixels: true}
train: {steps: 72_000, initial_steps: 250, batch_size: 32}
eval: {every: 18_000, episodes: 4}

overrides:
  - set: {params.hidden_dim: 256, params.pairs: 4}

# The first three are the paper's.
claims:
  - {name: Q² leads on clean backgrounds, method: q2, leads: all, background: clean}
  - {name: Q² leads on video, method: q2, leads: all, background: driving}
  - {name: MICo is near SAC, method: mico, near: sac, within: 0.05}
  - {name: Levelling off changes little, method: q2-stable, near: q2, within: 0.05}
