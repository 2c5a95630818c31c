# SAC and Q² at the paper's own settings, on its cheapest task with a dense reward. See docs/studies/full-size.
extends: paper
tasks: [cheetah-run]
backgrounds: [clean]
methods: [sac, q2]
seeds: 2

# Only the renderer and the evaluations are cheaper than the paper's.
env: {render: draft}
train: {steps: 150k}
eval: {every: 10k, episodes: 5}
