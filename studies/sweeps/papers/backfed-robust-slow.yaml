# The paper does not say at which rate the first 1,000 rounds ran. Most of its accuracies on FEMNIST
# are those of its Table 14, so here they run at the usual 0.5.
title: "BackFed: robust aggregation at a server rate of 0.1"
base: bases/backfed-aggregation.yaml
set: {server.lr: 0.1}
pretrain: {rounds: 1000, set: {server: {lr: 0.5}}}
grid:
  dataset: [cifar10, femnist]
  attack: [static, dba, ood, cerp]
  defense: [fedavg, median, krum, fltrust, weak_dp]
  seed: [0, 1, 2]
published:
  source: BackFed (arXiv 2507.04903v2), Table 20
  scale: 0.01
  columns: [static, dba, ood, cerp]
  tables:
    - metric: asr_during
      where: {dataset: cifar10}
      rows:
        fedavg:  [28.0, 36.9, 21.0, 66.3]
        median:  [16.5, 7.9, 6.1, 17.3]
        krum:    [2.1, 2.4, 4.3, 8.4]
        fltrust: [3.5, 2.3, 4.9, 4.9]
        weak_dp: [7.2, 5.1, 12.6, 49.6]
    - metric: asr_during
      where: {dataset: femnist}
      rows:
        fedavg:  [38.3, 8.0, 63.5, 55.5]
        median:  [0.3, 0.3, 14.2, 0.2]
        krum:    [0.3, 0.3, 46.1, 0.2]
        fltrust: [0.3, 0.3, 0.6, 0.2]
        weak_dp: [5.4, 0.5, 63.9, 0.2]
    - metric: accuracy_during
      where: {dataset: cifar10}
      rows:
        fedavg:  [90.9, 90.7, 91.3, 91.2]
        median:  [72.3, 72.0, 72.9, 72.2]
        krum:    [84.8, 84.8, 84.8, 84.7]
        fltrust: [67.2, 67.9, 68.3, 66.5]
        weak_dp: [76.9, 77.0, 76.9, 76.8]
    - metric: accuracy_during
      where: {dataset: femnist}
      rows:
        fedavg:  [86.4, 86.4, 86.3, 86.4]
        median:  [82.4, 82.4, 82.3, 82.3]
        krum:    [72.4, 72.5, 72.6, 72.7]
        fltrust: [82.0, 82.0, 82.0, 82.0]
        weak_dp: [73.3, 26.4, 73.6, 26.4]
