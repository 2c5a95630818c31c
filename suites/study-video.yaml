# Which method copes with real video behind the body? See docs/studies/video.
tasks: [walker-walk]
backgrounds: [clean, driving]
methods: [sac, q2, mico, dbc-normed]
# The sizes are the quickstart's, so its seeds are not used again.
seeds: [10, 11, 12, 13, 14]

env: {image_size: 48, frame_stack: 2, action_repeat: 8, render: draft}
agent: {hidden_dim: 256, lr: 1e-3, tau: 0.05, discount: 0.9, random_shift: 2, center_pixels: true}
train: {steps: 48_000, initial_steps: 250, batch_size: 64}
eval: {every: 6000, episodes: 4}

overrides:
  - set: {params.hidden_dim: 256, params.pairs: 4}

# The paper's, as far as these methods go. They were put here after the study had run.
claims:
  - {name: Q² leads on clean backgrounds, method: q2, leads: all, background: clean}
  - {name: Q² leads on video, method: q2, leads: all, background: driving}
  - {name: MICo is near SAC, method: mico, near: sac, within: 0.05}
  - {name: DBC is below SAC, method: dbc-normed, below: sac}
