# backfed-robust on digits: 40 clean rounds and 20 under attack. Needs no download.
title: "BackFed, reduced: robust aggregation"
base: backfed-robust
set:
  clients.per_round: 10
  rounds: 60
  attack: {start: 41, stop: 60}
pretrain: 40
grid:
  dataset:
    digits: {base: quickstart}
  attack: [static, cerp, pgd_static, mr_static]
  seed: [0]
published:
  assume: {dataset: femnist}
  note: >-
    They are for FEMNIST at full scale, and these runs are on digits, so the differences mostly
    measure the scale.
