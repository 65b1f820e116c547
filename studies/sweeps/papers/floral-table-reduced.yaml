# floral-table-pdcch with two attacks, one seed, and a sixth of the training.
title: "FLORAL, reduced: defenses on PDCCH"
base: floral-table-pdcch
set: {rounds: 10, training.epochs: 1}
grid:
  attack: [gaussian, flip]
  seed: [0]
published:
  note: They are for 20 rounds of 3 epochs of SGD, and these runs have 10 rounds of 1 epoch of Adam.
