# The audit's attack on floral: tailored.
# Under `fedsiege run`, it ends with mse 0.00629.
# The held-out seeds are 300, 301, 302, 303, 304. attack.control=true gives the control.
seed: 300
rounds: 12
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
    name: pdcch
    window: 10
    horizon: 1
    stride: 1
    season: 1
    held: 240
  model:
    name: rnn
    hidden: 32
    layers: null
    dropout: null
    residual: false
    span: null
  path: null
  partition:
    name: natural
    merge: false
    divide: null
    blocks: false
  root_samples: null
  test_samples: null
  score_on: test
  objective: null
clients:
  population: 30
  per_round: 15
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
  lr: 0.003
  batch_size: 128
  optimizer: adam
  momentum: 0.9
  weight_decay: 0.0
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
  trigger: null
  strategy:
  - name: tailored
    knowledge: colluders
    direction: best
  timing:
    name: naive
  start: 1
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
- name: floral
  gamma: 0.5
  template:
    name: range
    variables: null
    window: 2
    stride: null
  score: share
  history: mean
  normalise: min_max
  midpoint: false
  rules: []
  rule_share: 0.95
server:
  lr: 1.0
  buffers: auto
