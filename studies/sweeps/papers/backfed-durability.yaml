# Whether Neurotoxin, Chameleon and Anticipate make a static backdoor last longer under FedAvg.
title: "BackFed: durability attacks"
base: bases/backfed.yaml
grid:
  attack:
    baseline: {attack.strategy: baseline}
    neurotoxin: {attack.strategy: neurotoxin}
    chameleon: {attack.strategy: chameleon}
    anticipate: {attack.strategy: anticipate}
  seed: [0, 1, 2]
report: {rows: dataset, columns: attack, metrics: [asr_during, asr_post, accuracy_min]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 3
  scale: 0.01
  row_axis: dataset
  columns: [baseline, neurotoxin, chameleon, anticipate]
  tables:
    - metric: accuracy_min
      rows:
        cifar10:       [83.5, 82.1, 81.3, 32.2]
        femnist:       [85.6, 85.6, 79.3, 85.4]
        tiny_imagenet: [50.8, 50.5, 51.2, 50.9]
    - metric: asr_during
      rows:
        cifar10:       [72.8, 75.9, 48.0, 96.2]
        femnist:       [86.4, 84.9, 95.1, 90.5]
        tiny_imagenet: [78.9, 81.2, 66.0, 0.7]
    - metric: asr_post
      rows:
        cifar10:       [30.6, 30.9, 19.5, 48.7]
        femnist:       [65.3, 66.3, 92.8, 77.0]
        tiny_imagenet: [35.8, 36.7, 25.9, 0.4]
