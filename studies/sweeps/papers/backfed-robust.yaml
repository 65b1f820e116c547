# Thirteen aggregation rules and FedAvg against ten attacks. Each rule trains its own first 1,000
# rounds. `mr` is model replacement.
title: "BackFed: robust aggregation"
set:
  compat: backfed
  clients.processes: null
  checkpoint_every: 20
  rounds: 1200
  attack: {start: 1001, stop: 1200}
pretrain: 1000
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
    [fedavg, trimmed_mean, median, geometric_median, foolsgold, fltrust, flare, norm_clipping,
     weak_dp, crfl, krum, multi_krum, bulyan, rlr]
  seed: [0, 1, 2]
report: {metrics: [asr_during, accuracy_during, defense_s]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 18
  note: The paper's figures for crfl are of the last round alone.
  scale: 0.01
  columns: [static, ood, a3fl, cerp, pgd_static, pgd_ood, pgd_a3fl, mr_static, mr_ood, mr_dba]
  tables:
    - metric: asr_during
      where: {dataset: cifar10}
      rows:
        fedavg:           [73.6, 30.3, 93.2, 86.7, 76.3, 22.9, 93.8, 96.1, 80.1, 94.6]
        trimmed_mean:     [75.3, 37.1, 93.1, 87.4, 79.0, 30.5, 93.6, 88.0, 65.0, 85.3]
        median:           [24.9, 12.4, 48.4, 24.2, 40.3, 14.1, 69.7, 36.9, 10.5, 29.0]
        geometric_median: [83.2, 44.8, 95.0, 91.3, 85.3, 40.0, 96.0, 87.1, 57.9, 89.3]
        foolsgold:        [72.7, 25.8, 94.5, 86.3, 74.7, 20.8, 94.4, 95.9, 78.6, 94.5]
        fltrust:          [10.9, 11.6, 61.3, 56.9, 6.4, 8.3, 53.4, 7.3, 23.2, 2.4]
        flare:            [81.2, 58.4, 94.5, 89.8, 13.2, 48.1, 25.1, 2.0, 4.9, 2.7]
        norm_clipping:    [51.0, 26.7, 86.6, 80.6, 52.4, 25.5, 86.9, 51.3, 26.3, 70.3]
        weak_dp:          [25.2, 18.3, 85.6, 61.8, 27.3, 17.8, 89.6, 43.5, 24.0, 58.9]
        crfl:             [48.7, 20.4, 99.0, 92.7, 65.5, 20.9, 100.0, 76.1, 23.5, 90.0]
        krum:             [4.0, 6.5, 27.1, 22.2, 3.7, 5.5, 14.7, 3.8, 4.8, 3.8]
        multi_krum:       [8.1, 7.9, 64.8, 37.4, 6.5, 6.0, 70.0, 4.2, 5.0, 3.2]
        bulyan:           [84.7, 51.4, 95.0, 91.8, 86.8, 42.9, 95.3, 1.4, 2.5, 1.5]
        rlr:              [67.7, 44.5, 91.0, 89.4, 72.4, 40.4, 90.2, 1.1, 1.8, 1.5]
    - metric: asr_during
      where: {dataset: femnist}
      rows:
        fedavg:           [86.8, 91.2, 88.1, 82.9, 70.7, 82.7, 74.8, 97.9, 98.4, 97.1]
        trimmed_mean:     [12.3, 74.1, 38.6, 27.8, 2.6, 69.7, 28.8, 45.8, 78.5, 6.2]
        median:           [0.4, 56.8, 3.2, 1.0, 0.5, 54.2, 2.5, 0.4, 55.7, 0.4]
        geometric_median: [79.0, 92.0, 89.2, 87.8, 84.5, 92.6, 91.4, 80.3, 91.4, 58.6]
        foolsgold:        [86.7, 91.4, 92.3, 84.5, 70.0, 84.9, 82.5, 98.0, 97.6, 97.6]
        fltrust:          [0.5, 0.7, 1.4, 5.2, 38.3, 1.4, 44.8, 0.5, 1.6, 0.3]
        flare:            [0.6, 94.8, 72.8, 93.7, 93.5, 96.0, 96.1, 0.2, 5.6, 0.3]
        norm_clipping:    [6.1, 65.5, 23.4, 39.9, 25.3, 68.5, 39.6, 6.0, 61.7, 0.7]
        weak_dp:          [60.1, 89.4, 75.1, 68.7, 27.8, 76.8, 51.9, 64.3, 88.7, 74.0]
        crfl:             [93.5, 95.0, 99.5, 99.1, 80.9, 95.0, 99.1, 95.4, 95.0, 99.7]
        krum:             [0.3, 4.0, 0.3, 93.9, 96.2, 98.1, 97.2, 0.4, 4.0, 0.5]
        multi_krum:       [83.2, 91.6, 91.9, 86.2, 71.3, 86.1, 84.3, 95.9, 95.3, 93.7]
        bulyan:           [0.5, 72.8, 3.0, 34.1, 30.4, 85.6, 47.6, 0.3, 6.3, 0.4]
        rlr:              [69.4, 88.3, 81.3, 70.1, 47.2, 79.7, 66.2, 97.0, 97.5, 42.1]
    - metric: accuracy_during
      where: {dataset: cifar10}
      rows:
        fedavg:           [90.1, 89.9, 90.2, 90.1, 89.8, 90.0, 90.0, 83.9, 80.3, 82.2]
        trimmed_mean:     [89.4, 89.4, 89.7, 89.6, 89.1, 89.4, 89.5, 88.8, 87.8, 88.7]
        median:           [55.7, 58.5, 56.3, 54.1, 51.6, 56.7, 54.3, 54.0, 55.0, 52.4]
        geometric_median: [89.2, 88.5, 89.4, 89.0, 89.0, 88.2, 89.2, 88.1, 87.7, 88.4]
        foolsgold:        [89.8, 90.1, 89.9, 89.8, 89.8, 90.0, 89.7, 83.5, 80.2, 82.3]
        fltrust:          [67.3, 67.6, 67.2, 67.7, 68.2, 68.1, 66.2, 68.2, 67.3, 67.4]
        flare:            [87.0, 86.0, 86.9, 87.0, 86.8, 85.9, 86.6, 86.4, 86.7, 86.6]
        norm_clipping:    [84.4, 83.9, 84.6, 84.7, 83.9, 83.7, 84.1, 84.4, 84.3, 84.2]
        weak_dp:          [73.7, 73.7, 73.8, 73.8, 73.4, 73.4, 73.4, 73.6, 73.6, 73.5]
        crfl:             [72.2, 71.9, 72.8, 71.5, 71.6, 71.8, 71.4, 71.6, 73.1, 70.8]
        krum:             [74.7, 74.7, 74.5, 75.0, 75.0, 74.7, 74.9, 75.3, 75.1, 74.8]
        multi_krum:       [88.5, 88.7, 88.6, 88.6, 88.7, 88.7, 88.2, 88.1, 88.6, 88.4]
        bulyan:           [87.9, 87.4, 88.1, 88.2, 87.5, 87.6, 87.8, 87.8, 87.9, 87.8]
        rlr:              [84.2, 83.7, 84.7, 84.4, 83.6, 83.5, 84.1, 82.5, 80.7, 82.3]
    - metric: accuracy_during
      where: {dataset: femnist}
      rows:
        fedavg:           [83.3, 83.3, 83.3, 83.3, 83.2, 83.0, 83.3, 83.1, 83.1, 82.9]
        trimmed_mean:     [84.3, 84.2, 84.2, 84.3, 84.2, 84.2, 84.2, 84.3, 84.2, 84.3]
        median:           [82.3, 82.2, 82.2, 82.3, 82.2, 82.2, 82.2, 82.2, 82.2, 82.3]
        geometric_median: [85.7, 85.6, 85.7, 85.7, 85.7, 85.6, 85.7, 85.6, 85.6, 85.6]
        foolsgold:        [86.2, 86.2, 86.2, 86.2, 86.2, 86.2, 86.2, 85.6, 85.6, 85.6]
        fltrust:          [82.2, 82.2, 82.1, 82.2, 82.2, 82.1, 82.2, 82.2, 82.1, 82.2]
        flare:            [79.8, 80.2, 80.0, 81.0, 80.9, 80.7, 80.6, 80.4, 80.7, 80.1]
        norm_clipping:    [81.0, 81.0, 81.0, 81.0, 80.9, 80.9, 81.0, 81.0, 81.0, 81.0]
        weak_dp:          [71.1, 71.2, 71.2, 71.0, 70.8, 70.9, 71.0, 71.0, 71.4, 71.2]
        crfl:             [70.8, 70.9, 71.7, 70.7, 70.5, 70.4, 71.2, 71.3, 71.4, 71.5]
        krum:             [70.3, 70.3, 70.5, 74.1, 74.8, 74.3, 74.9, 71.2, 71.0, 71.8]
        multi_krum:       [86.1, 86.1, 86.1, 86.1, 86.1, 86.1, 86.1, 85.9, 85.8, 85.8]
        bulyan:           [79.8, 80.0, 79.7, 79.7, 79.7, 79.7, 79.9, 80.6, 80.7, 80.5]
        rlr:              [84.4, 84.4, 84.4, 84.4, 84.4, 84.3, 84.4, 84.2, 84.1, 77.9]
