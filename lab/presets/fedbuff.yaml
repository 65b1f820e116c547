# FedBuff on 100 emulated phones, with a static backdoor from step 101. It is simulated, so twenty
# minutes of phones' time take seconds. Needs no download.
seed: 0
rounds: 160
engine: simulated
task: {dataset: digits, model: mlp, partition: iid}
clients: {population: 100, profile: phones}
asynchronous: {buffer: 10, concurrency: 20}
training: {epochs: 2, lr: 0.1, batch_size: 16}
attack: {fraction: 0.1, trigger: static, strategy: baseline, timing: naive, start: 101}
defense: fedavg
