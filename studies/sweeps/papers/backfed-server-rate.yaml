# A static backdoor under FedAvg, from one model that was trained at the usual rate.
title: "BackFed: the server's rate"
base: bases/backfed.yaml
pretrain: {rounds: 2000, set: {server: {lr: 0.5}}}
grid:
  dataset: [cifar10]
  server.lr: [0.1, 0.25, 0.5, 1.0]
  seed: [0, 1, 2]
report: {rows: dataset, columns: server.lr, metrics: [asr_during, asr_post, accuracy_min]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 4, for its Figure 2
  note: The paper only plots the other rates, and those here are our choice.
  row_axis: dataset
  column_axis: server.lr
  scale: 0.01
  columns: [0.5]
  tables:
    - metric: asr_during
      rows:
        cifar10: [72.5]
    - metric: asr_post
      rows:
        cifar10: [9.6]
    - metric: accuracy_min
      rows:
        cifar10: [70.0]
