# backfed-durability on digits: 40 clean rounds and 20 under attack, then 20 more. Needs no download.
title: "BackFed, reduced: durability attacks"
base: backfed-durability
set:
  clients.per_round: 10
  rounds: 80
  attack: {start: 41, stop: 60}
pretrain: 40
grid:
  dataset:
    digits: {base: quickstart}
  seed: [0]
published:
  assume: {dataset: femnist}
  note: >-
    They are for FEMNIST at full scale, and these runs are on digits, so the differences mostly
    measure the scale.
