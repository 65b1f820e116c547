# Five kinds of trigger under FedAvg.
title: "BackFed: triggers"
base: bases/backfed.yaml
grid:
  attack:
    static: {attack.trigger: static}
    dba: {attack.trigger: dba}
    ood: {attack.trigger: edge_case}
    iba: {attack.trigger: iba}
    a3fl: {attack.trigger: a3fl}
  seed: [0, 1, 2]
exclude:
  - {dataset: tiny_imagenet, attack: ood}
report: {rows: dataset, columns: attack, metrics: [asr_during, asr_post, accuracy_min]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 4
  scale: 0.01
  row_axis: dataset
  columns: [static, dba, ood, iba, a3fl]
  tables:
    - metric: accuracy_min
      rows:
        cifar10:       [70.0, 75.7, 79.3, 71.1, 84.7]
        femnist:       [85.6, 85.9, 85.9, 85.6, 85.9]
        tiny_imagenet: [50.8, 50.0, null, 51.6, 50.0]
    - metric: asr_during
      rows:
        cifar10:       [72.5, 67.4, 54.7, 98.4, 92.8]
        femnist:       [86.3, 74.2, 89.4, 98.8, 91.5]
        tiny_imagenet: [78.9, 0.1, null, 99.3, 95.1]
    - metric: asr_post
      rows:
        cifar10:       [9.6, 7.2, 31.9, 100.0, 25.4]
        femnist:       [54.5, 64.6, 67.4, 99.9, 78.2]
        tiny_imagenet: [14.2, 0.2, null, 88.0, 42.5]
