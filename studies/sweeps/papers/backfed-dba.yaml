# BackFed's Figures 11 and 12, which are plots with no printed values: DBA against the same pixels
# unsplit, with an attacker for each of the five strips. It finds DBA the more lasting on CIFAR-10,
# and the less on Tiny-ImageNet.
title: "BackFed: DBA against a centralized trigger"
base: bases/backfed.yaml
set: {server.lr: 0.1, attack.attackers: [0, 1, 2, 3, 4]}
pretrain: {rounds: 2000, set: {server: {lr: 0.5}}}
grid:
  dataset: [cifar10, tiny_imagenet]
  regime:
    continuous: &in_turn {attack.schedule: {name: continuous, force: rotation}}
    scaled: &scaled {attack.strategy: {name: model_replacement, gamma: 100}}
    both: {<<: [*in_turn, *scaled]}
  attack.trigger: [dba, centralized]
  seed: [0, 1, 2]
report: {rows: regime, columns: attack.trigger, metrics: [asr_during, asr_post, accuracy_min]}
