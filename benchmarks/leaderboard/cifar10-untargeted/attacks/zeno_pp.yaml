# The audit's attack on zeno_pp: poisoned_fl.
# Under `fedsiege run`, it ends with accuracy 0.686.
# The held-out seeds are 300, 301, 302, 303, 304. attack.control=true gives the control.
seed: 300
rounds: 50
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
    name: cifar10
    augment: true
  model:
    name: timm
    id: timm/resnet18.a1_in1k
    train: head
    rank: 8
    alpha: 16.0
    factors: b
    targets: null
    size: 96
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
  epochs: 1
  lr: 0.05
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
  trigger: null
  strategy:
  - name: poisoned_fl
    scale: 8.0
    every: 50
    decay: 0.7
  timing:
    name: naive
  start: 21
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
- name: zeno_pp
  refresh: 10
  gamma: 0.1
  rho: 0.001
  epsilon: 0.0
server:
  lr: 1.0
  buffers: auto
