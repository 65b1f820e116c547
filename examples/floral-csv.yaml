# FLORAL on your own CSV, with an engineer's rule beside the inferred property.
#   fedsiege run examples/floral-csv.yaml
# floral-pumps.csv is made up. For your file, change `path`, the column names and the rule. Try a
# rule on the data first:
#   fedsiege stl check 'always(0 <= "Flow (m3/h)" <= 500)' examples/floral-csv.yaml
rounds: 10
task:
  path: examples/floral-pumps.csv
  dataset:
    name: csv
    time: Time
    client: Station
    targets: [Flow (m3/h), Pressure (bar)]
    window: 24
    horizon: 1
  model: {name: mlp, hidden: [64], residual: true}
clients: {population: 9, per_round: 9}
training: {optimizer: adam, lr: 0.003, epochs: 2, batch_size: 16, weight_decay: 0}
attack: {fraction: 0.2, trigger: null, strategy: flip}
defense:
  name: floral
  rules: ['always(0 <= "Flow (m3/h)" <= 500)']
