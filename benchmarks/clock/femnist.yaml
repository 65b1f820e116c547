# The race on FEMNIST's writers, whose shards differ in size. Give task.path on the command line.
base: race
set:
  task: {dataset: femnist, model: mlp, partition: natural, root_samples: null, test_samples: 1000}
  clients: {population: 30, profile: {slowdown: 30}}
  training: {epochs: 1, lr: 0.1, batch_size: 64}
  engine: simulated
  checkpoint_every: null
  report: false
  rounds: 100
  attack.start: 81
pretrain: {rounds: 79, set: {clients.profile: null}}
controls: false
grid:
  attack.timing: [naive, precompute]
report: {metrics: [asr_during, asr, accuracy_during, attacker_share.kept]}
