# floral-pdcch with a narrower RNN and a fifth of the training, so that an audit takes minutes.
seed: 0
rounds: 12
task: {dataset: pdcch, model: {name: rnn, hidden: 32}, partition: natural}
clients: {population: 30, per_round: 15}
training: {optimizer: adam, lr: 0.003, epochs: 1, batch_size: 128, weight_decay: 0}
attack: {fraction: 0.2, trigger: null, strategy: {name: gaussian, sigma: 1}, start: 1}
