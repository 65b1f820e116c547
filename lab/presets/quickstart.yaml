# Digits on 40 client processes, with a static backdoor from round 21. Needs no download.
# Seeds 0 to 4 end with an accuracy of 0.956 to 0.975, and an ASR of 0.42 to 0.70.
seed: 0
rounds: 50
task: {dataset: digits}  # its own defaults are the model cnn and a Dirichlet split with alpha 0.9
clients: {population: 40, per_round: 20}
training: {epochs: 2, lr: 0.05, batch_size: 16}
attack: {fraction: 0.1, trigger: static, strategy: baseline, timing: naive, start: 21}
defense: fedavg
