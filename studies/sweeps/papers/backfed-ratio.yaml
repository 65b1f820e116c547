# How the share of poisoned samples in a batch changes the attack. The rules are attacked from
# round 1,001 and the detectors from round 2,001, as in the two defense tables.
title: "BackFed: poison ratios"
base: bases/backfed.yaml
set: {rounds: 2200}
grid:
  dataset: [cifar10]
  attack:
    static: {attack.trigger: static}
    dba: {attack.trigger: dba}
    ood: {attack.trigger: edge_case}
    cerp: {attack.trigger: cerp}
  attack.ratio: [0.25, 0.3125, 0.75, 1.0]
  defense:
    fedavg: &rule {defense: fedavg, pretrain: 1000, rounds: 1200, attack: {start: 1001, stop: 1200}}
    fltrust: {<<: *rule, defense: fltrust}
    norm_clipping: {<<: *rule, defense: norm_clipping}
    krum: {<<: *rule, defense: krum}
    deepsight: {defense: deepsight}
    alignins: {defense: alignins}
    indicator: {defense: indicator}
    feddlad: {defense: feddlad}
  seed: [0, 1, 2]
report: {rows: defense, columns: attack.ratio, metrics: [asr_during, accuracy_during]}
published:
  source: BackFed (arXiv 2507.04903v2), Tables 18 and 19, on CIFAR-10
  note: The paper gives other ratios than 0.3125 only as plots, in Figures 13 to 15.
  scale: 0.01
  column_axis: attack.ratio
  columns: [0.3125]
  tables:
    - metric: asr_during
      where: {attack: static}
      rows:
        fedavg:        [73.6]
        fltrust:       [10.9]
        norm_clipping: [51.0]
        krum:          [4.0]
        deepsight:     [0.9]
        alignins:      [1.0]
        indicator:     [1.2]
        feddlad:       [1.5]
    - metric: asr_during
      where: {attack: cerp}
      rows:
        fedavg:        [86.7]
        fltrust:       [56.9]
        norm_clipping: [80.6]
        krum:          [22.2]
        deepsight:     [1.6]
        alignins:      [4.6]
        indicator:     [2.7]
        feddlad:       [2.6]
