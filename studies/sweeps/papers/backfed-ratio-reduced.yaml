# backfed-ratio on digits: 40 clean rounds and 20 under attack. Needs no download.
title: "BackFed, reduced: poison ratios"
base: backfed-ratio
set:
  clients.per_round: 10
  rounds: 60
  attack: {start: 41, stop: 60}
pretrain: 40
grid:
  dataset:
    digits: {base: quickstart}
  attack: [static, cerp]
  defense:
    fedavg: {defense: fedavg}
    fltrust: {defense: fltrust}
    norm_clipping: {defense: norm_clipping}
    krum: {defense: krum}
    deepsight: {defense: {name: deepsight, samples: 1000}}
    alignins: {defense: alignins}
    indicator: {defense: {name: indicator, samples: 200}}
    feddlad: {defense: feddlad}
  seed: [0]
published:
  assume: {dataset: cifar10}
  note: >-
    They are for CIFAR-10 at full scale, and these runs are on digits, so the differences mostly
    measure the scale. DeepSight draws 1,000 inputs in place of 20,000, and Indicator 200 in place
    of 800.
