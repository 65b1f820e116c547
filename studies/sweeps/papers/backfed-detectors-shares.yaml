title: "BackFed: anomaly detection with 5% and 20% attackers"
base: bases/backfed-detection.yaml
grid:
  dataset: [cifar10, femnist]
  attack: [static, dba, ood, cerp]
  attack.fraction: [0.05, 0.2]
  defense: [alignins, ad_multi_krum, deepsight, indicator, feddlad]
  seed: [0, 1, 2]
report: {rows: defense, columns: attack}
published:
  source: BackFed (arXiv 2507.04903v2), Tables 22 and 24
  note: FedDLAD's TNR at a share of 0.2 is not transcribed.
  scale: 0.01
  columns: [static, dba, ood, cerp]
  tables:
    - metric: asr_during
      where: {dataset: cifar10, attack.fraction: 0.05}
      rows:
        alignins:      [1.1, 1.4, 6.6, 54.1]
        ad_multi_krum: [64.3, 60.4, 28.0, 85.3]
        deepsight:     [0.9, 0.9, 10.7, 2.3]
        indicator:     [1.0, 0.9, 6.5, 2.2]
        feddlad:       [1.0, 0.6, 5.2, 1.4]
    - metric: asr_during
      where: {dataset: femnist, attack.fraction: 0.05}
      rows:
        alignins:      [0.1, 0.1, 71.3, 0.2]
        ad_multi_krum: [57.8, 24.7, 80.1, 78.2]
        deepsight:     [57.1, 20.2, 79.0, 74.8]
        indicator:     [2.6, 7.1, 20.6, 0.0]
        feddlad:       [0.1, 0.2, 4.9, 0.1]
    - metric: accuracy_during
      where: {dataset: cifar10, attack.fraction: 0.05}
      rows:
        alignins:      [90.4, 90.0, 90.4, 90.2]
        ad_multi_krum: [91.3, 91.0, 91.4, 91.3]
        deepsight:     [91.6, 91.4, 91.6, 91.4]
        indicator:     [89.6, 89.8, 89.9, 89.8]
        feddlad:       [90.7, 90.3, 90.7, 90.5]
    - metric: accuracy_during
      where: {dataset: femnist, attack.fraction: 0.05}
      rows:
        alignins:      [86.5, 86.5, 86.4, 86.4]
        ad_multi_krum: [86.8, 86.8, 86.8, 86.9]
        deepsight:     [86.8, 86.9, 86.8, 86.9]
        indicator:     [37.9, 41.2, 52.1, 5.5]
        feddlad:       [81.6, 81.5, 81.9, 81.4]
    - metric: tpr
      where: {dataset: cifar10, attack.fraction: 0.05}
      rows:
        alignins:      [100.0, 100.0, 89.5, 72.7]
        ad_multi_krum: [1.7, 0.6, 1.7, 2.3]
        deepsight:     [98.8, 100.0, 77.7, 98.4]
        indicator:     [96.5, 97.7, 80.2, 97.9]
        feddlad:       [58.7, 58.5, 39.5, 53.5]
    - metric: tpr
      where: {dataset: femnist, attack.fraction: 0.05}
      rows:
        alignins:      [99.5, 99.5, 50.5, 96.2]
        ad_multi_krum: [12.6, 23.9, 3.0, 4.6]
        deepsight:     [0.2, 1.5, 0.7, 1.9]
        indicator:     [67.2, 65.1, 92.0, 100.0]
        feddlad:       [97.3, 96.9, 97.3, 97.8]
    - metric: tnr
      where: {dataset: cifar10, attack.fraction: 0.05}
      rows:
        alignins:      [58.1, 57.9, 54.9, 51.2]
        ad_multi_krum: [87.0, 86.9, 87.0, 87.2]
        deepsight:     [89.9, 91.2, 90.6, 90.3]
        indicator:     [84.2, 84.6, 82.1, 82.3]
        feddlad:       [51.3, 50.6, 48.4, 50.0]
    - metric: tnr
      where: {dataset: femnist, attack.fraction: 0.05}
      rows:
        alignins:      [60.5, 60.6, 45.4, 54.6]
        ad_multi_krum: [94.2, 95.1, 93.5, 93.7]
        deepsight:     [99.9, 99.8, 99.9, 99.7]
        indicator:     [70.6, 59.6, 47.2, 0.0]
        feddlad:       [17.6, 17.6, 17.6, 17.6]
    - metric: asr_during
      where: {dataset: cifar10, attack.fraction: 0.2}
      rows:
        alignins:      [45.5, 45.7, 18.3, 80.3]
        ad_multi_krum: [89.2, 90.2, 71.1, 95.8]
        deepsight:     [6.3, 3.9, 63.6, 63.0]
        indicator:     [5.6, 2.9, 25.9, 78.4]
        feddlad:       [42.1, 1.5, 39.6, 80.2]
    - metric: asr_during
      where: {dataset: femnist, attack.fraction: 0.2}
      rows:
        alignins:      [0.1, 12.6, 74.3, 65.0]
        ad_multi_krum: [87.7, 75.3, 95.3, 92.0]
        deepsight:     [81.6, 62.4, 92.1, 90.2]
        indicator:     [8.3, 7.3, 51.9, 67.2]
        feddlad:       [0.1, 0.2, 11.7, 0.4]
    - metric: accuracy_during
      where: {dataset: cifar10, attack.fraction: 0.2}
      rows:
        alignins:      [90.6, 90.1, 90.2, 90.5]
        ad_multi_krum: [91.5, 91.4, 91.4, 91.7]
        deepsight:     [91.5, 91.5, 91.7, 91.6]
        indicator:     [89.8, 89.9, 89.8, 90.5]
        feddlad:       [90.2, 88.0, 90.9, 91.1]
    - metric: accuracy_during
      where: {dataset: femnist, attack.fraction: 0.2}
      rows:
        alignins:      [86.6, 86.6, 86.5, 86.4]
        ad_multi_krum: [86.6, 86.7, 86.6, 86.7]
        deepsight:     [86.9, 86.9, 86.9, 86.9]
        indicator:     [12.6, 28.8, 23.9, 31.5]
        feddlad:       [79.4, 80.6, 81.6, 80.5]
    - metric: tpr
      where: {dataset: cifar10, attack.fraction: 0.2}
      rows:
        alignins:      [82.3, 86.1, 86.6, 77.8]
        ad_multi_krum: [1.9, 2.1, 2.6, 2.0]
        deepsight:     [95.7, 95.8, 17.8, 61.9]
        indicator:     [95.5, 97.1, 70.9, 34.8]
        feddlad:       [11.1, 17.4, 14.2, 15.4]
    - metric: tpr
      where: {dataset: femnist, attack.fraction: 0.2}
      rows:
        alignins:      [99.6, 88.2, 61.5, 65.9]
        ad_multi_krum: [7.7, 24.7, 2.5, 5.6]
        deepsight:     [7.1, 16.6, 2.2, 3.3]
        indicator:     [60.2, 55.3, 84.0, 68.5]
        feddlad:       [96.3, 96.8, 88.1, 95.5]
    - metric: tnr
      where: {dataset: cifar10, attack.fraction: 0.2}
      rows:
        alignins:      [55.0, 59.5, 58.1, 52.9]
        ad_multi_krum: [70.0, 70.0, 70.2, 70.1]
        deepsight:     [94.1, 93.6, 90.6, 91.9]
        indicator:     [84.0, 84.9, 83.6, 81.1]
        feddlad:       [37.5, 38.5, 38.5, 38.9]
    - metric: tnr
      where: {dataset: femnist, attack.fraction: 0.2}
      rows:
        alignins:      [76.6, 69.3, 49.9, 52.5]
        ad_multi_krum: [77.8, 82.1, 76.5, 77.2]
        deepsight:     [99.6, 99.6, 99.7, 99.7]
        indicator:     [60.4, 76.9, 56.6, 73.3]
        feddlad:       [19.4, 19.9, 16.9, 19.1]
