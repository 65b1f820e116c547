# BackFed's FEMNIST benchmark: a small CNN, with a client for each of 3,596 writers.
# 2,000 clean rounds, 200 under attack, and 400 to see whether the backdoor lasts.
seed: 0
rounds: 2600
task: {dataset: femnist, model: femnist_cnn, partition: natural}
clients: {population: 3596, per_round: 30, processes: 30, device: auto}
training: {epochs: 2, lr: 0.1, batch_size: 64, momentum: 0.9, weight_decay: 0.0005}
attack: {fraction: 0.1, trigger: static, strategy: baseline, start: 2001, stop: 2200}
defense: fedavg
server: {lr: 0.5}
