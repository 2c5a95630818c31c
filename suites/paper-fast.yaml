# The paper's grid, with the shortcuts that are measured to pay. They change the numbers, so its runs are not the paper's.
extends: paper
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
methods: [sac, q2, mico, dbc, dbc-normed, mico-sa, q2-a]
seeds: 10

env: {render: fast}
overrides:
  - when: {method: [q2, q2-a]}
    set: {params.pairs: 8}

exclude:
  - {method: [mico-sa, q2-a], background: driving_car}
