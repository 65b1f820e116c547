# BackFed's Tables 3 and 4 on 150 FEMNIST writers, with its 2,000 clean rounds and 200 under attack.
# Give task.path.
base: backfed-femnist
controls: false
set:
  compat: backfed
  rounds: 2200
  evaluate_every: 4
  checkpoint_every: 50
  task.test_samples: 1000
  clients: {population: 150, per_round: 10, processes: 1}
pretrain: 2000
grid:
  attack:
    static: {attack.trigger: static}
    dba: {attack.trigger: dba}
    neurotoxin: {attack.strategy: neurotoxin}
    chameleon: {attack.strategy: chameleon}
    chameleon_slower: {attack.strategy: {name: chameleon, lr: 0.005, lr_factor: 0.1}}
    a3fl: {attack.trigger: {name: a3fl, passes: 20}}
    iba: {attack.trigger: {name: iba, passes: 30}}
    anticipate: {attack.strategy: anticipate}
report: {metrics: [asr_during, asr, accuracy_min]}
