# quickstart for any number of clients: past 41 they share digits, so that each has enough to learn.
# Seeds 0 to 2 end with an accuracy of 0.961 to 0.975, and an ASR of 0.76 to 0.78.
seed: 0
rounds: 50
task: {dataset: {name: digits, per_client: 32}}
clients: {population: 100, per_round: 20}
training: {epochs: 2, lr: 0.05, batch_size: 16}
attack: {fraction: 0.1, trigger: static, strategy: baseline, timing: naive, start: 21}
defense: fedavg
