# What an operator trades in choosing a deadline. For a federation of your own, copy this file and
# change `base`.
title: Deadlines on phones
base: fedbuff
set:
  asynchronous: null
  clients.per_round: 20
  rounds: 70
  attack.start: 51
  defense: median
  checkpoint_every: null
  report: false
controls: false
grid:
  admission.deadline: [0.5x, 0.75x, 1x, 2x, null]
  attack.timing: [naive, precompute]
  seed: [0, 1, 2]
report: {rows: admission.deadline, columns: attack.timing, metrics: [asr_during, accuracy]}
