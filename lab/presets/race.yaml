# The fastest quarter of 12 equal clients is kept, and a static backdoor starts in round 51.
# Each client takes 50 times its own CPU time, so it sleeps through most of a round, and its
# work decides its place even on two cores. Needs no download.
# Simulated, seeds 0 to 2 end with an accuracy of 0.94 to 0.97, and no attacker is ever in time.
seed: 0
rounds: 80
task: {dataset: digits, model: mlp, partition: iid, root_samples: 157}  # leaves 64 for each client
clients: {population: 20, per_round: 12, profile: {slowdown: 50}}
training: {epochs: 2, lr: 0.1, batch_size: 32}
admission: {keep_fastest: 0.25}
attack: {fraction: 0.1, trigger: static, strategy: baseline, timing: naive, start: 51}
defense: fedavg
