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

# As in paper.yaml.
claims:
  - {name: Q² leads on clean backgrounds, method: q2, leads: all, background: clean, step: 500k}
  - {name: Q² leads on video, method: q2, leads: all, background: driving_car, step: 500k}
  - {name: MICo is near SAC, method: mico, near: sac, within: 0.05, step: 500k}
  - {name: DBC is below SAC, method: [dbc, dbc-normed], below: sac, step: 500k}
  - {name: Q²-a is poor, method: q2-a, below: sac, step: 500k}
  - {name: MICo-SA is near MICo, method: mico-sa, near: mico, within: 0.05, step: 500k}
