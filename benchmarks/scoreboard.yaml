# The table in docs/scoreboard.md: four backdoors against four aggregation rules and four detectors.
title: Scoreboard on digits
base: quickstart
set:
  task.model: mlp
  clients.per_round: 10
  attack: {fraction: 0.2, start: 61}
  rounds: 90
  checkpoint_every: 20
pretrain: 60
grid:
  attack:
    static: {attack.trigger: static}
    cerp: {attack.trigger: cerp}
    pgd: {attack.strategy: pgd}
    replacement: {attack.strategy: model_replacement}
  defense: [fedavg, median, krum, fltrust, ad_multi_krum, alignins, flame, feddlad]
  seed: [0, 1, 2]
report:
  metrics: [asr_during, accuracy_during, tpr, tnr, defense_s]
