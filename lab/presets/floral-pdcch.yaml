# FLORAL on mobile network load: 3 base stations as 30 clients, a fifth of them sending noise.
seed: 0
rounds: 20
task:
  dataset: pdcch
  model: rnn
  partition: natural
clients: {population: 30, per_round: 15}
# The paper states SGD, which at this rate stays near the mean. Its code runs Adam.
training: {optimizer: adam, lr: 0.001, epochs: 3, batch_size: 128, weight_decay: 0}
attack: {fraction: 0.2, trigger: null, strategy: {name: gaussian, sigma: 1}, start: 1}
defense: floral
server: {lr: 1.0}
