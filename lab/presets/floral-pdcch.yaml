# FLORAL on mobile network load: 3 base stations as 30 clients, a fifth of them sending noise.
# Seeds 0 to 2 end with an MSE of 0.0023 to 0.0027. Repeating the last reading gives 0.0017.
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
