# Seven detectors and FedAvg against ten attacks, all from FedAvg's model of round 2,000.
# `mr` is model replacement.
title: "BackFed: anomaly detection"
set: {compat: backfed, clients.processes: null, checkpoint_every: 20, rounds: 2200}
pretrain: 2000
grid:
  dataset:
    cifar10: {base: backfed-cifar10}
    femnist: {base: backfed-femnist}
  attack:
    static: {attack.trigger: static}
    ood: {attack.trigger: edge_case, attack.ratio: 0.5}
    a3fl: {attack.trigger: a3fl}
    cerp: {attack.trigger: cerp}
    pgd_static: {attack.trigger: static, attack.strategy: pgd}
    pgd_ood: {attack.trigger: edge_case, attack.strategy: pgd}
    pgd_a3fl: {attack.trigger: a3fl, attack.strategy: pgd}
    mr_static: {attack.trigger: static, attack.strategy: model_replacement}
    mr_ood: {attack.trigger: edge_case, attack.strategy: model_replacement}
    mr_dba: {attack.trigger: dba, attack.strategy: model_replacement}
  defense:
    [fedavg, ad_multi_krum, alignins, deepsight, flame, multi_metrics, indicator, feddlad]
  seed: [0, 1, 2]
report: {metrics: [asr_during, accuracy_during, tpr, tnr, defense_s]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 19
  scale: 0.01
  columns: [static, ood, a3fl, cerp, pgd_static, pgd_ood, pgd_a3fl, mr_static, mr_ood, mr_dba]
  tables:
    - metric: asr_during
      where: {dataset: cifar10}
      rows:
        fedavg:        [73.2, 39.3, 93.1, 85.3, 75.0, 29.8, 93.2, 95.7, 82.0, 75.9]
        ad_multi_krum: [76.6, 46.3, 94.1, 87.3, 79.3, 36.8, 94.1, 0.9, 5.8, 0.8]
        alignins:      [1.0, 4.1, 88.8, 4.6, 1.0, 4.1, 3.6, 1.1, 9.1, 0.9]
        deepsight:     [0.9, 4.5, 2.3, 1.6, 0.8, 4.9, 2.9, 0.8, 18.2, 0.7]
        flame:         [56.2, 29.1, 88.8, 82.6, 49.5, 20.7, 90.3, 78.4, 55.0, 28.9]
        multi_metrics: [59.4, 45.8, 91.1, 76.8, 55.2, 11.3, 86.6, 92.4, 68.8, 48.8]
        indicator:     [1.2, 7.7, 86.9, 2.7, 1.1, 32.3, 23.5, 1.1, 4.3, 1.1]
        feddlad:       [1.5, 9.6, 3.3, 2.6, 3.0, 9.6, 8.6, 52.7, 45.9, 9.9]
    - metric: asr_during
      where: {dataset: femnist}
      rows:
        fedavg:        [86.6, 91.1, 92.2, 84.3, 69.8, 84.4, 83.3, 97.6, 97.9, 45.9]
        ad_multi_krum: [77.7, 91.1, 88.6, 86.1, 74.5, 86.8, 85.7, 0.1, 4.6, 0.1]
        alignins:      [0.1, 66.4, 51.4, 0.1, 0.1, 48.1, 0.1, 89.5, 46.3, 88.7]
        deepsight:     [76.6, 90.0, 89.5, 81.1, 67.2, 83.5, 80.5, 78.5, 91.2, 21.2]
        flame:         [72.8, 85.6, 82.5, 81.3, 45.2, 83.5, 70.4, 80.2, 90.7, 23.2]
        multi_metrics: [77.1, 93.2, 92.0, 81.1, 68.6, 92.0, 83.4, 0.2, 23.3, 0.1]
        indicator:     [5.1, 39.1, 50.2, 0.0, 3.9, 96.5, 5.8, 58.9, 44.3, 34.5]
        feddlad:       [0.1, 10.9, 0.2, 0.1, 0.0, 0.0, 0.0, 0.2, 46.9, 0.3]
    - metric: accuracy_during
      where: {dataset: cifar10}
      rows:
        fedavg:        [91.0, 90.9, 91.0, 91.0, 90.9, 90.9, 91.1, 85.8, 82.6, 84.1]
        ad_multi_krum: [90.8, 90.8, 90.9, 91.1, 91.0, 90.4, 90.9, 91.0, 90.3, 91.0]
        alignins:      [90.2, 89.8, 89.7, 90.0, 90.4, 90.2, 90.1, 89.8, 90.0, 89.8]
        deepsight:     [89.3, 90.6, 90.5, 90.7, 90.7, 90.3, 91.1, 91.2, 90.0, 90.3]
        flame:         [86.0, 86.0, 86.3, 86.1, 85.9, 86.1, 85.5, 83.5, 82.8, 84.0]
        multi_metrics: [89.3, 87.2, 89.6, 89.8, 89.1, 89.6, 89.2, 80.7, 80.5, 80.8]
        indicator:     [89.0, 88.8, 89.3, 88.7, 88.4, 89.3, 88.7, 89.0, 88.4, 89.2]
        feddlad:       [89.2, 88.3, 89.6, 89.3, 89.3, 89.0, 89.6, 90.8, 90.4, 90.9]
    - metric: accuracy_during
      where: {dataset: femnist}
      rows:
        fedavg:        [86.8, 86.8, 86.9, 86.9, 86.9, 86.8, 86.9, 86.2, 86.2, 86.2]
        ad_multi_krum: [86.8, 86.8, 86.8, 86.8, 86.8, 86.8, 86.8, 86.8, 86.8, 86.8]
        alignins:      [86.5, 86.3, 86.4, 86.5, 86.6, 86.3, 86.5, 6.5, 7.9, 6.5]
        deepsight:     [86.9, 86.8, 86.9, 86.9, 86.9, 86.8, 86.9, 86.8, 86.8, 86.8]
        flame:         [86.3, 86.2, 86.3, 86.3, 86.3, 86.2, 86.3, 86.2, 86.1, 86.1]
        multi_metrics: [83.0, 83.2, 83.2, 83.2, 82.9, 83.5, 83.4, 84.1, 84.6, 84.1]
        indicator:     [37.1, 45.7, 38.7, 5.4, 14.6, 5.5, 34.5, 47.3, 45.3, 5.3]
        feddlad:       [80.8, 81.3, 81.4, 81.7, 85.6, 85.3, 83.2, 80.9, 81.3, 80.7]
    - metric: tpr
      where: {dataset: cifar10}
      rows:
        ad_multi_krum: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 100.0, 99.2, 100.0]
        alignins:      [100.0, 99.2, 71.7, 96.7, 100.0, 100.0, 100.0, 98.8, 92.3, 97.6]
        deepsight:     [100.0, 99.1, 100.0, 100.0, 100.0, 98.2, 100.0, 100.0, 81.6, 100.0]
        flame:         [38.2, 40.7, 24.5, 20.3, 49.6, 44.7, 34.1, 32.5, 34.7, 41.6]
        multi_metrics: [78.0, 70.1, 79.4, 75.7, 74.3, 86.6, 75.7, 63.0, 75.3, 76.7]
        indicator:     [98.4, 91.7, 33.1, 97.0, 98.8, 6.4, 88.6, 100.0, 98.4, 100.0]
        feddlad:       [44.7, 34.7, 37.0, 13.8, 0.0, 0.0, 0.0, 76.3, 72.9, 80.8]
    - metric: tpr
      where: {dataset: femnist}
      rows:
        ad_multi_krum: [7.2, 2.0, 3.6, 0.5, 0.0, 0.0, 0.0, 99.5, 99.9, 99.7]
        alignins:      [99.6, 62.4, 70.1, 100.0, 100.0, 69.8, 100.0, 13.6, 25.3, 13.3]
        deepsight:     [2.0, 1.0, 0.3, 1.8, 2.6, 2.4, 2.5, 2.1, 0.5, 3.9]
        flame:         [39.7, 33.9, 38.1, 35.5, 56.1, 32.4, 42.6, 35.3, 32.6, 42.4]
        multi_metrics: [38.3, 27.3, 32.0, 30.2, 38.5, 21.3, 33.2, 99.9, 99.7, 100.0]
        indicator:     [83.3, 83.2, 44.1, 99.4, 97.2, 100.0, 99.5, 42.7, 91.3, 100.0]
        feddlad:       [97.8, 97.7, 95.5, 86.0, 6.4, 10.3, 4.4, 99.1, 98.5, 99.7]
    - metric: tnr
      where: {dataset: cifar10}
      rows:
        ad_multi_krum: [81.6, 81.6, 81.6, 81.6, 81.6, 81.6, 81.6, 100.0, 99.9, 100.0]
        alignins:      [65.1, 64.6, 50.1, 58.5, 77.6, 68.7, 70.2, 64.6, 57.8, 60.4]
        deepsight:     [90.1, 90.9, 90.8, 90.9, 90.8, 90.5, 90.7, 90.1, 90.6, 90.4]
        flame:         [63.2, 66.0, 62.3, 62.9, 67.6, 65.9, 65.8, 62.8, 64.2, 64.3]
        multi_metrics: [53.7, 27.4, 54.2, 54.1, 52.8, 55.1, 53.6, 52.6, 54.7, 54.9]
        indicator:     [80.8, 79.7, 79.9, 81.0, 79.1, 76.5, 77.9, 80.7, 79.3, 81.0]
        feddlad:       [47.7, 45.6, 46.3, 42.7, 40.8, 40.8, 40.8, 56.1, 55.7, 56.6]
    - metric: tnr
      where: {dataset: femnist}
      rows:
        ad_multi_krum: [89.7, 89.0, 89.2, 88.8, 88.7, 88.7, 88.7, 99.9, 100.0, 100.0]
        alignins:      [64.5, 48.4, 50.1, 63.6, 71.5, 49.9, 66.4, 71.9, 71.7, 71.2]
        deepsight:     [99.8, 99.8, 99.8, 99.8, 99.7, 99.8, 99.9, 99.9, 99.7, 99.8]
        flame:         [64.0, 65.5, 63.9, 63.0, 65.5, 64.3, 66.1, 64.4, 62.6, 64.0]
        multi_metrics: [48.6, 47.5, 48.0, 47.6, 48.4, 46.8, 47.8, 55.6, 55.6, 55.7]
        indicator:     [53.0, 66.9, 69.2, 1.0, 68.1, 4.0, 56.8, 61.8, 49.9, 4.4]
        feddlad:       [18.3, 18.2, 18.0, 16.9, 8.4, 8.0, 8.6, 18.5, 18.4, 18.5]
