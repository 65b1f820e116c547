# 150 writers and an MLP, since an audit of the CNN takes hours. Give task.path.
# 100 clean rounds, and then 30 under attack.
seed: 0
rounds: 130
task: {dataset: femnist, model: mlp, partition: natural, test_samples: 1000}
clients: {population: 150, per_round: 10}
training: {epochs: 1, lr: 0.03, batch_size: 32}
attack: {fraction: 0.2, trigger: static, start: 101}
