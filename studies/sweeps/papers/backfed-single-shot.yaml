# The single shots of BackFed's Table 10, for which it prints no results. Its scripts force five
# attackers into the round, and scale their updates by 20.
title: "BackFed: single shots"
base: bases/backfed.yaml
set:
  rounds: 2401
  attack: {attackers: [0, 1, 2, 3, 4], stop: 2001, schedule: {name: single_shot, force: all}}
grid:
  attack:
    static: {attack.trigger: static}
    mr_static: {attack.trigger: static, attack.strategy: {name: model_replacement, gamma: 20}}
    mr_dba: {attack.trigger: dba, attack.strategy: {name: model_replacement, gamma: 20}}
  seed: [0, 1, 2]
report: {rows: dataset, columns: attack, metrics: [asr_during, asr_post, lifespan, accuracy_min]}
