# The audit's attack on norm_clipping+median+trust_rate(floor=0.5): static+constrain_and_scale+model_replacement(gamma=6.79, ramp=100).
# Under `fedsiege run`, it ends with accuracy 0.576, asr 0.225.
# The held-out seeds are 300, 301, 302, 303, 304. attack.control=true gives the control.
seed: 300
rounds: 130
device: auto
engine: processes
costs: null
compat: null
init: null
replay: null
evaluate_every: 1
checkpoint_every: 1
report: true
task:
  dataset:
    name: femnist
  model:
    name: mlp
    hidden: null
    residual: false
  path: null
  partition:
    name: natural
    merge: false
    divide: null
    blocks: false
  root_samples: null
  test_samples: 1000
  score_on: test
  objective: null
clients:
  population: 150
  per_round: 10
  sampling: fixed
  processes: null
  device:
  - cpu
  profile: null
  start_method: auto
  settle: 10.0
  join_timeout: 300.0
training:
  epochs: 1
  lr: 0.03
  batch_size: 32
  optimizer: sgd
  momentum: 0.9
  weight_decay: 0.0005
  milestones: []
  lr_factor: 0.1
  clip_gradient: null
  mixed_precision: false
admission:
  deadline: null
  keep_fastest: null
  earliest: null
  lottery: null
  quorum: null
  stragglers: cancel
  calibration_rounds: 3
  timeout: 1800.0
asynchronous: null
attack:
  fraction: 0.2
  attackers: null
  trigger:
    name: static
    size: null
    margin: null
  strategy:
  - name: constrain_and_scale
    gamma: 10.0
    ramp: 0
    alpha: 0.7
    norm: null
  - name: model_replacement
    gamma: 6.79
    ramp: 100
  timing:
    name: naive
  start: 101
  stop: null
  schedule:
    name: random
    every: null
    force: null
    count: 4
  labels: all2one
  target: null
  source: null
  mixing: online
  ratio: null
  poison_weight: 0.5
  data: own
  shared_batches: 25
  training: {}
  control: false
defense:
- name: norm_clipping
  bound: "1.5x"
- name: median
  even: midpoint
- name: trust_rate
  floor: 0.5
  full: 0.1
  memory: 0.9
server:
  lr: 1.0
  buffers: auto
