tasks: [cartpole-balance]
backgrounds: [{name: cars, grayscale: false}, noise]
methods: [{name: q2, params: {hidden_dim: 8}}]
seeds: 1
env: {image_size: 31, frame_stack: 1, action_repeat: 50, render: draft}
agent: {hidden_dim: 8, latent_dim: 4}
train: {steps: 1500, initial_steps: 10, batch_size: 4}
eval: {every: 500, episodes: 2}
log: {every: 500}
overrides:
  - {when: {background: cars}, set: {eval.backgrounds: ["cars:held-out"]}}
  - {when: {background: noise}, set: {env.observation: state, train.keep_checkpoint: true}}
