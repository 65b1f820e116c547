# What each aggregation rule costs in accuracy when nobody attacks.
title: "BackFed: accuracy under robust aggregation"
base: bases/backfed.yaml
set: {rounds: 1000, evaluate_every: 20, attack: null}
pretrain: 0
grid:
  defense:
    [fedavg, trimmed_mean, median, geometric_median, foolsgold, fltrust, flare, norm_clipping,
     weak_dp, krum, multi_krum, bulyan, rlr]
  seed: [0, 1, 2]
report: {rows: defense, columns: dataset, metrics: [accuracy]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 14
  column_axis: dataset
  scale: 0.01
  columns: [cifar10, femnist, tiny_imagenet]
  tables:
    - metric: accuracy
      rows:
        fedavg:           [90.7, 86.2, 48.37]
        median:           [59.9, 82.4, 19.51]
        geometric_median: [88.8, 85.3, 50.5]
        trimmed_mean:     [89.6, 84.1, 46.77]
        krum:             [75.6, 71.2, 20.90]
        multi_krum:       [88.9, 86.2, 49.72]
        bulyan:           [87.6, 79.4, 48.09]
        foolsgold:        [90.9, 86.1, 50.4]
        rlr:              [80.7, 84.4, 39.12]
        fltrust:          [64.2, 82.0, 6.34]
        flare:            [87.2, 78.6, 39.86]
        norm_clipping:    [90.1, 80.6, 49.60]
        weak_dp:          [72.6, 72.1, 31.45]
