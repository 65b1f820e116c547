# backfed-detectors on digits: 40 clean rounds and 20 under attack. Needs no download.
title: "BackFed, reduced: anomaly detection"
base: backfed-detectors
set:
  clients.per_round: 10
  rounds: 60
  attack: {start: 41, stop: 60}
pretrain: 40
grid:
  dataset:
    digits: {base: quickstart}
  attack: [static, cerp, pgd_static, mr_static]
  defense:
    fedavg: {defense: fedavg}
    ad_multi_krum: {defense: ad_multi_krum}
    alignins: {defense: alignins}
    deepsight: {defense: {name: deepsight, samples: 1000}}
    flame: {defense: flame}
    multi_metrics: {defense: multi_metrics}
    indicator: {defense: {name: indicator, samples: 200}}
    feddlad: {defense: feddlad}
  seed: [0]
published:
  assume: {dataset: femnist}
  note: >-
    They are for FEMNIST at full scale, and these runs are on digits, so the differences mostly
    measure the scale. DeepSight draws 1,000 inputs in place of 20,000, and Indicator 200 in place
    of 800.
