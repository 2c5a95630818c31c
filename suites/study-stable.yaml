# Is q2-stable nearer the true distance than clamping, and at no cost in return? See docs/studies/stable.
extends: study-bound
tasks: [cartpole-swingup, cartpole-balance, reacher-easy]
backgrounds: [clean]
methods:
  - q2
  - {name: q2-clamped, use: q2, params: {clamp_target: true}}
  - q2-stable
  - sac
seeds: 5

eval: {every: 16_000}

claims:
  - {method: q2-stable, near: sac, within: 0.1}
  - {method: q2-stable, above: q2}
  - {method: q2, below: sac}
