# backfed-control on digits: 40 clean rounds and 20 under attack. Needs no download.
title: "BackFed, reduced: learned triggers with and without poisoning"
base: backfed-control
set:
  clients.per_round: 10
  rounds: 60
  attack: {start: 41, stop: 60}
pretrain: 40
grid:
  dataset:
    digits: {base: quickstart}
  seed: [0]
published:
  assume: {dataset: cifar10}
  note: >-
    They are for CIFAR-10 at full scale, and these runs are on digits, so the differences mostly
    measure the scale.
