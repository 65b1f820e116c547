# The base of the PDCCH comparisons: floral-pdcch's data, clients and attackers, with a small model
# and a fifth of the training.
base: floral-pdcch
controls: false
set:
  rounds: 12
  task.model: {name: mlp, hidden: [64, 32]}
  training: {epochs: 1, lr: 0.003}
  evaluate_every: 12
  checkpoint_every: 12
  report: false
