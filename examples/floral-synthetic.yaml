# FLORAL with no download: made-up road traffic, and 3 of 24 clients sending noise.
#   fedsiege run examples/floral-synthetic.yaml
#   fedsiege run examples/floral-synthetic.yaml defense=fedavg      (the same attack, undefended)
rounds: 10
task:
  dataset: {name: synthetic_traffic, sites: 4, days: 60}
  model: {name: mlp, hidden: [64]}
clients: {population: 24, per_round: 24}
training: {optimizer: adam, lr: 0.003, epochs: 2, batch_size: 32, weight_decay: 0}
attack: {fraction: 0.125, trigger: null, strategy: {name: gaussian, sigma: 1}}
defense: floral
