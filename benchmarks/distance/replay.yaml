# Runs whose replay the other scripts here read. No study uses this seed.
extends: study-bound
tasks: [cartpole-swingup, cartpole-balance, reacher-easy]
backgrounds: [clean]
methods: [q2]
seeds: [100]

train: {keep_checkpoint: true}
