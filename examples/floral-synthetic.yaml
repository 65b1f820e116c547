# FLORAL with no download: made-up road traffic, and 3 of 12 clients sending noise.
#   fedsiege run examples/floral-synthetic.yaml
#   fedsiege run examples/floral-synthetic.yaml defense=fedavg      (the same attack, undefended)
rounds: 10
task:
  dataset: {name: synthetic_traffic, sites: 4, days: 40}
  model: {name: mlp, hidden: [64]}
clients: {population: 12, per_round: 12}
training: {optimizer: adam, lr: 0.003, epochs: 2, batch_size: 32, weight_decay: 0}
attack: {fraction: 0.25, trigger: null, strategy: gaussian}
defense: floral
