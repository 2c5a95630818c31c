# SAC and Q² of study-replication, without video, for twice as many steps. See docs/studies/longer.
extends: study-replication
tasks: [finger-spin, walker-walk]
backgrounds: [clean]
methods: [sac, q2]
seeds: 5

train: {steps: 200k}
eval: {every: 50k, probes: false}

score: final
claims:
  - {name: Q² helps in longer runs, method: q2, above: sac}
