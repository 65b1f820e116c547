# Why DBA is weak on 150 FEMNIST writers: the first 100 rounds of the attack. Give task.path.
base: femnist-converged.yaml
set: {rounds: 2100, attack.stop: 2100}
pretrain: {rounds: 2000, set: {server: {lr: 0.5}}}
grid:
  attack:
    unsplit: {attack.trigger: centralized}
    one_strip: {attack.trigger: {name: centralized, strips: 1}}
    long_strips: {attack.trigger: {name: dba, size: 9, strips: 4}}
    scaled: {attack.trigger: dba, attack.strategy: model_replacement}
    authors:  # but for the strips, the recipe of Xie et al. on CIFAR-10
      attack.trigger: dba
      attack.ratio: 0.078125
      attack.strategy: {name: model_replacement, gamma: 100}
      attack.schedule: {name: fixed_frequency, every: 2, force: rotation}
      server.lr: 0.1
report: {metrics: [asr_during, asr, accuracy_min]}
