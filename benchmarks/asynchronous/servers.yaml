# Four ways to run a federation of phones, against attackers on fast machines that never leave.
title: Rounds, a deadline and FedBuff, on phones
base: fedbuff
set:
  rounds: 103
  evaluate_every: 4
  checkpoint_every: null
  report: false
  asynchronous: null
  clients: {population: 120, per_round: 10}
  attack: {fraction: 0.05, start: 64}  # rounds 61 to 63 calibrate the deadline
  defense: median
pretrain: {rounds: 60, set: {clients.per_round: 10, engine: simulated}}
controls: false
grid:
  server:
    rounds: {}
    deadline: {clients.per_round: 20, admission.deadline: 1x}  # which about ten meet
    fedbuff: {asynchronous: {buffer: 10, concurrency: 20}}
    cooldown: {asynchronous: {buffer: 10, concurrency: 20, cooldown: 2}}
  attack.timing: [naive, precompute, burst, stale_cover]
  seed: [0, 1, 2, 3, 4]
exclude:
  - {server: rounds, attack.timing: burst}
  - {server: rounds, attack.timing: stale_cover}
  - {server: deadline, attack.timing: burst}
  - {server: deadline, attack.timing: stale_cover}
report:
  rows: server
  columns: attack.timing
  metrics: [asr_during, accuracy, attacker_share.on_time, attacker_share.weight, duration_s]
