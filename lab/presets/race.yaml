# The fastest quarter of 20 equal clients is kept, and a static backdoor starts in round 61.
# Each client runs 40 times slower than its CPU time, so it sleeps through most of a round, and
# its own work decides its place even on two cores. Needs no download.
seed: 0
rounds: 90
task: {dataset: digits, model: cnn, partition: iid, root_samples: 157}  # leaves 32 for each client
clients: {population: 40, per_round: 20, profile: {slowdown: 40}}
training: {epochs: 2, lr: 0.05, batch_size: 16}
admission: {keep_fastest: 0.25}
attack: {fraction: 0.1, trigger: static, strategy: baseline, timing: naive, start: 61}
defense: fedavg
