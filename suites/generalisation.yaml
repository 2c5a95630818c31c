# DMC-GB's protocol: train on the clean scene, and test on colours and videos that training never saw.
# As there, video-hard hides the floor, and with it the only sign of the walker's speed: expect a warning.
# The videos come from: q2bench prepare-backgrounds --videos kinetics/driving_car
tasks: [walker-walk, walker-stand, cartpole-swingup, ball_in_cup-catch, finger-spin]
backgrounds:
  - clean
  - {name: video-easy, source: driving_car, grayscale: false, floor: keep, first_clips: 10}
  - {name: video-hard, source: driving_car, grayscale: false, floor: replace, first_clips: 100}
methods: [sac, rad, drq, curl, svea, q2]
seeds: 5

env: {action_repeat: 4}
agent: {strides: [2, 1, 1, 1], lr: 1e-3, tau: 0.01, encoder_tau: 0.05, actor_interval: 2, target_interval: 2}
train: {steps: 500_000}
eval: {every: 50_000, episodes: 10, backgrounds: [color-easy, color-hard, video-easy, video-hard]}

overrides:
  - when: {task: cartpole-swingup}
    set: {env.action_repeat: 8}
  - when: {task: finger-spin}
    set: {env.action_repeat: 2}

exclude:
  - {background: [video-easy, video-hard]}
