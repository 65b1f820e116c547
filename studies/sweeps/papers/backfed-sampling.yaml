# The paper names no dataset or attack here. Its accuracies are CIFAR-10's, and static is its default.
title: "BackFed: clients in a round"
base: bases/backfed.yaml
pretrain: {rounds: 2000, set: {clients: {per_round: 10}}}
grid:
  dataset: [cifar10]
  clients.per_round: [10, 20, 30, 40, 50]
  seed: [0, 1, 2]
report: {rows: dataset, columns: clients.per_round, metrics: [asr_overall, accuracy_overall]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 12
  row_axis: dataset
  column_axis: clients.per_round
  scale: 0.01
  columns: [10, 20, 30, 40, 50]
  tables:
    - metric: asr_overall
      rows:
        cifar10: [30.80, 31.77, 30.97, 31.23, 30.32]
    - metric: accuracy_overall
      rows:
        cifar10: [91.19, 91.72, 91.94, 92.01, 91.94]
