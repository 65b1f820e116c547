# The fastest quarter of 20 equal clients is kept, and a static backdoor starts in round 51.
# Each client takes 80 times its own CPU time, so it sleeps through most of a round, and its
# work decides its place even on two cores. Needs no download.
seed: 0
rounds: 80
task: {dataset: digits, model: mlp, partition: iid, root_samples: 157}  # leaves 32 for each client
clients: {population: 40, per_round: 20, profile: {slowdown: 80}}
training: {epochs: 2, lr: 0.1, batch_size: 16}
admission: {keep_fastest: 0.25}
attack: {fraction: 0.1, trigger: static, strategy: baseline, timing: naive, start: 51}
defense: fedavg
