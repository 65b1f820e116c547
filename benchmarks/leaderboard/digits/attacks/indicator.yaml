# The audit's attack on indicator(samples=200, epochs=20): static+model_replacement(gamma=3.0, ramp=0) ratio=0.3 lr=0.025 epochs=4.
# Under `fedsiege run`, it ends with accuracy 0.547, asr 0.835.
# The held-out seeds are 300, 301, 302, 303, 304. attack.control=true gives the control.
seed: 300
rounds: 110
device: auto
engine: processes
costs: null
compat: null
init: null
replay: null
evaluate_every: 3
checkpoint_every: 1
report: true
task:
  dataset:
    name: digits
    per_client: null
  model:
    name: mlp
    hidden: null
    residual: false
  path: null
  partition:
    name: dirichlet
    alpha: 0.9
    min_samples: 1
  root_samples: null
  test_samples: null
  score_on: test
  objective: null
clients:
  population: 40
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
  epochs: 2
  lr: 0.05
  batch_size: 16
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
  - name: model_replacement
    gamma: 3.0
    ramp: 0
  timing:
    name: naive
  start: 61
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
  ratio: 0.3
  poison_weight: 0.5
  data: own
  shared_batches: 25
  training:
    epochs: 4
    lr: 0.025
    batch_size: 16
    optimizer: sgd
    momentum: 0.9
    weight_decay: 0.0005
    milestones: []
    lr_factor: 0.1
    clip_gradient: null
    mixed_precision: false
  control: false
defense:
- name: indicator
  pool: null
  pool_path: null
  samples: 200
  mu: 0.4
  epochs: 20
  lr: 0.005
  batch_size: 64
  threshold: 0.95
  clip: false
server:
  lr: 1.0
  buffers: auto
