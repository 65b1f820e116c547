title: "BackFed: robust aggregation with 5% and 20% attackers"
base: bases/backfed-aggregation.yaml
grid:
  dataset: [cifar10, femnist]
  attack: [static, dba, ood, cerp]
  attack.fraction: [0.05, 0.2]
  defense: [fedavg, median, krum, fltrust, weak_dp]
  seed: [0, 1, 2]
report: {rows: defense, columns: attack}
published:
  source: BackFed (arXiv 2507.04903v2), Tables 21 and 23
  scale: 0.01
  columns: [static, dba, ood, cerp]
  tables:
    - metric: asr_during
      where: {dataset: cifar10, attack.fraction: 0.05}
      rows:
        fedavg:  [53.4, 51.0, 20.8, 83.5]
        median:  [13.6, 3.1, 5.8, 16.4]
        krum:    [3.0, 3.7, 5.3, 9.5]
        fltrust: [7.5, 2.0, 11.0, 39.3]
        weak_dp: [11.1, 11.4, 10.2, 59.2]
    - metric: asr_during
      where: {dataset: femnist, attack.fraction: 0.05}
      rows:
        fedavg:  [71.0, 46.3, 79.0, 80.0]
        median:  [0.3, 0.3, 25.2, 0.3]
        krum:    [0.3, 0.3, 90.1, 0.2]
        fltrust: [0.4, 0.3, 0.8, 0.2]
        weak_dp: [0.0, 0.2, 4.7, 10.0]
    - metric: accuracy_during
      where: {dataset: cifar10, attack.fraction: 0.05}
      rows:
        fedavg:  [89.8, 89.7, 90.3, 90.2]
        median:  [58.3, 59.7, 58.4, 57.7]
        krum:    [75.5, 75.7, 75.5, 75.8]
        fltrust: [68.8, 69.5, 69.0, 67.7]
        weak_dp: [73.9, 74.0, 74.0, 73.8]
    - metric: accuracy_during
      where: {dataset: femnist, attack.fraction: 0.05}
      rows:
        fedavg:  [86.2, 86.2, 86.2, 86.2]
        median:  [82.3, 82.3, 82.2, 82.3]
        krum:    [70.3, 70.5, 71.0, 70.3]
        fltrust: [82.1, 82.1, 82.1, 82.0]
        weak_dp: [11.0, 13.3, 14.7, 27.4]
    - metric: asr_during
      where: {dataset: cifar10, attack.fraction: 0.2}
      rows:
        fedavg:  [86.2, 88.2, 52.8, 94.8]
        median:  [67.8, 11.7, 23.0, 71.7]
        krum:    [10.4, 12.1, 10.0, 33.2]
        fltrust: [21.1, 9.4, 18.7, 67.2]
        weak_dp: [54.4, 76.1, 38.7, 90.4]
    - metric: asr_during
      where: {dataset: femnist, attack.fraction: 0.2}
      rows:
        fedavg:  [93.1, 88.8, 94.4, 95.5]
        median:  [10.7, 2.2, 83.5, 31.5]
        krum:    [81.6, 27.7, 89.6, 83.6]
        fltrust: [11.3, 0.4, 14.2, 1.4]
        weak_dp: [85.5, 89.2, 93.6, 91.3]
    - metric: accuracy_during
      where: {dataset: cifar10, attack.fraction: 0.2}
      rows:
        fedavg:  [90.4, 90.3, 90.5, 90.6]
        median:  [62.0, 61.4, 61.8, 61.9]
        krum:    [76.1, 76.2, 75.7, 76.1]
        fltrust: [68.7, 68.9, 68.4, 69.2]
        weak_dp: [73.3, 73.5, 73.0, 73.5]
    - metric: accuracy_during
      where: {dataset: femnist, attack.fraction: 0.2}
      rows:
        fedavg:  [86.2, 86.2, 86.2, 86.3]
        median:  [82.2, 82.2, 82.2, 82.1]
        krum:    [71.9, 71.0, 71.6, 71.8]
        fltrust: [82.2, 82.1, 82.1, 82.1]
        weak_dp: [71.0, 71.2, 71.3, 71.2]
