# BackFed's Figure 8, a plot from four GPUs on which 100 clients of CIFAR-10 take under a seventh of
# the time that they take in turn. Run it with --jobs 1, on an idle machine. For the clients in turn,
# run it again with clients.processes=1 and another --out.
title: "BackFed: a round's time by its clients"
base: bases/backfed.yaml
set: {engine: processes, rounds: 10, evaluate_every: 10, attack: null, clients.processes: 10}
pretrain: 0
grid:
  dataset:
    cifar10: {base: backfed-cifar10}
    reddit: {base: backfed-reddit}
  clients.per_round: [10, 20, 50, 100]
  seed: [0]
report: {rows: dataset, columns: clients.per_round, metrics: [duration_s]}
