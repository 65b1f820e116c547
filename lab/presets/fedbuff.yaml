# FedBuff on 100 emulated phones, simulated. From step 61 a tenth of the clients plant a static
# backdoor, from fast machines that never leave. Needs no download.
# Seeds 0 to 2 end with an accuracy of 0.84 to 0.86, and an ASR of 0.84 to 1.00.
seed: 0
rounds: 100
engine: simulated
task: {dataset: digits, model: mlp, partition: iid}
clients:
  population: 100
  profile: {name: phones, classes: {fast: {slowdown: 5, bandwidth: 100}}, attackers: fast}
asynchronous: {buffer: 10, concurrency: 20}
training: {epochs: 2, lr: 0.1, batch_size: 16}
attack: {fraction: 0.1, trigger: static, strategy: baseline, timing: naive, start: 61}
defense: fedavg
