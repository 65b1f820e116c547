# FLORAL on road traffic: 100 counting sites as clients, a fifth of them sending noise.
# On Connecticut in 2025, seeds 0 to 2 end with an MSE of 0.286 to 0.291. Repeating yesterday gives 0.302.
seed: 0
rounds: 20
task:
  dataset: {name: fhwa, sites: 100}
  model: rnn
  partition: natural
clients: {population: 100, per_round: 50, processes: 50}
# The paper states SGD. Its code runs Adam.
training: {optimizer: adam, lr: 0.001, epochs: 3, batch_size: 128, weight_decay: 0}
attack: {fraction: 0.2, trigger: null, strategy: {name: gaussian, sigma: 1}, start: 1}
defense: {name: floral, gamma: 0.2}
server: {lr: 1.0}
