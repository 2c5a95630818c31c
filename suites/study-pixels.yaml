# Does DrQ reach its published score from pixels? See docs/studies/pixels.
tasks: [cartpole-swingup]
backgrounds: [clean]
methods: [drq, q2]
seeds: 3

# The networks, the batch and the rates are the defaults, which are the paper's.
env: {action_repeat: 8, render: fast}
train: {steps: 96_000}
eval: {every: 8000, episodes: 10}

overrides:
  # DrQ's published settings, but for its batch of 512 and its strides of 2, 1, 1, 1.
  - when: {method: drq}
    set:
      agent: {lr: 1e-3, tau: 0.01, actor_interval: 2, target_interval: 2, temperature_lr: 1e-3, temperature_beta1: 0.9}
