# Logistic regression on digits. With 650 parameters, 20 clients a round can bear some noise.
seed: 0
rounds: 30
task: {dataset: digits, model: {name: mlp, hidden: []}}
clients: {population: 40, per_round: 20}
training: {epochs: 1, lr: 0.1, batch_size: 16}
attack: {fraction: 0.2, trigger: static, start: 11}
