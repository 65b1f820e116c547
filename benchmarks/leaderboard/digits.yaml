# A smoke test: an MLP of 17,226 parameters, 60 clean rounds, and then 50 under attack.
seed: 0
rounds: 110
task: {dataset: digits, model: mlp}
clients: {population: 40, per_round: 10}
training: {epochs: 2, lr: 0.05, batch_size: 16}
attack: {fraction: 0.2, trigger: static, start: 61}
