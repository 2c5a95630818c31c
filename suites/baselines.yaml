# Each baseline at the settings of its authors' code, task by task, on the Q² paper's eight tasks.
# So these arms differ in more than the method. For a controlled comparison, list the same methods in a suite of your own.
tasks:
  - walker-walk
  - hopper-stand
  - cheetah-run
  - finger-spin
  - walker-run
  - hopper-hop
  - pendulum-swingup
  - cartpole-swingup_sparse
backgrounds: [clean, driving_car]
methods: [drq-v2, drq, rad, curl, sac-ae, svea, spr]
seeds: 10

env: {action_repeat: 4}
agent: {strides: [2, 1, 1, 1], lr: 1e-3, tau: 0.01, encoder_tau: 0.05, actor_interval: 2, target_interval: 2}
train: {steps: 500_000, initial_steps: 1000, batch_size: 128, replay_capacity: 1e6}
eval: {every: 20_000, episodes: 10}

overrides:
  # PlaNet's action repeats.
  - when: {task: cartpole-swingup_sparse}
    set: {env.action_repeat: 8}
  - when: {task: [finger-spin, walker-walk, walker-run]}
    set: {env.action_repeat: 2}

  # SPR has no settings for these tasks, and takes DrQ's.
  - when: {method: [drq, spr]}
    set: {agent.encoder_tau: 0.01, agent.temperature_lr: 1e-3, agent.temperature_beta1: 0.9, train.replay_capacity: 1e5}
  - when: {method: drq}
    set: {train.batch_size: 512}
  - when: {method: [rad, curl]}
    set: {agent.latent_tanh: false, train.replay_capacity: 1e5}
  - when: {method: svea}
    set: {agent.strides: [2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], agent.latent_dim: 100}
  - when: {method: svea, task: [walker-walk, walker-run]}
    set: {env.action_repeat: 4}

  - when: {method: drq-v2}
    set:
      env: {action_repeat: 2}
      agent: {lr: 1e-4, encoder_tau: 0.01, center_pixels: true, update_interval: 2, actor_interval: 1, target_interval: 1}
      train: {initial_steps: 2000, batch_size: 256}
  - when: {method: drq-v2, task: [walker-run, cheetah-run, hopper-hop, cartpole-swingup_sparse]}
    set: {backbone.noise_steps: 500_000}
  - when: {method: drq-v2, task: [walker-walk, walker-run]}
    set: {agent.n_step: 1, train.batch_size: 512}
