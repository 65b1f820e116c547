# What an operator trades in choosing a deadline. For a federation of your own, copy this file and
# change `base`.
title: Deadlines on phones
base: fedbuff
set:
  asynchronous: null
  clients.per_round: 20
  rounds: 60
  attack: {fraction: 0.05, start: 41}
  defense: median
  checkpoint_every: null
  report: false
controls: false
grid:
  admission.deadline: [0.5x, 0.75x, 1x, 2x, null]
  attack.strategy: [baseline, model_replacement]
  seed: [0, 1, 2]
report: {rows: admission.deadline, columns: attack.strategy, metrics: [asr_during, accuracy]}
