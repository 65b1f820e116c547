# How well learned triggers work when the attackers send honest updates.
title: "BackFed: learned triggers with and without poisoning"
base: bases/backfed.yaml
grid:
  dataset: [cifar10]
  updates:
    honest: {attack.control: true}
    poisoned: {attack.control: false}
  attack.trigger: [static, a3fl, cerp, iba]
  seed: [0, 1, 2]
report: {rows: updates, columns: attack.trigger, metrics: [asr_during]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 5
  scale: 0.01
  row_axis: updates
  column_axis: attack.trigger
  columns: [static, a3fl, cerp, iba]
  tables:
    - metric: asr_during
      rows:
        honest:   [0.8, 2.4, 1.7, 98.1]
        poisoned: [72.5, 92.8, 85.3, 98.4]
