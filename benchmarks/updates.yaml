# What updates.py times. The defaults are the paper's sizes. PIE-G is left out, since its encoder needs a download.
tasks: [walker-walk]
backgrounds: [clean]
methods:
  - sac
  - q2
  - {name: q2-interval-2, use: q2, params: {actor_interval: 2}}
  - {name: q2-8-pairs, use: q2, params: {pairs: 8}}
  - q2-a
  - q2-stable
  - mico
  - mico-sa
  - dbc
  - dbc-normed
  - deepmdp
  - simsr
  - rap
  - drq
  - drq-v2
  - rad
  - curl
  - sac-ae
  - svea
  - spr
  - taco
  - acro
seeds: 1
