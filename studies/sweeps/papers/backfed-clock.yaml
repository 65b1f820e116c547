# The paper's timeout of 1.2 s is twice an honest client's 0.61 s on its GPUs, so it is `2x` here.
# Rounds 1,998 to 2,000 are clean, and calibrate that.
title: "BackFed: a selection threshold and a timeout"
base: bases/backfed.yaml
set: {rounds: 2200}
pretrain: {rounds: 1997, set: {clients: {per_round: 10}}}
grid:
  dataset: [cifar10]
  attack:
    static: {attack.trigger: static}
    neurotoxin: {attack.strategy: neurotoxin}
    a3fl: {attack.trigger: a3fl}
  rule:
    none: {}
    fastest: {clients.per_round: 20, admission.keep_fastest: 0.25}
    timeout: {admission.deadline: 2x}
  seed: [0, 1, 2]
report: {rows: attack, columns: rule, metrics: [asr_during, attacker_outcomes.accepted]}
published:
  source: BackFed (arXiv 2507.04903v2), Table 13
  row_axis: attack
  column_axis: rule
  columns: [none, fastest, timeout]
  tables:
    - metric: asr_during
      rows:
        static:     [0.728, 0.011, 0.244]
        neurotoxin: [0.759, 0.011, 0.122]
        a3fl:       [0.928, 0.037, 0.025]
    - metric: attacker_outcomes.accepted
      rows:
        static:     [184, 0, 63]
        neurotoxin: [184, 0, 41]
        a3fl:       [184, 0, 0]
