# BackFed's FEMNIST recipe on 150 writers. Give task.path, and as init the weights of a clean model.
base: backfed-femnist
set:
  rounds: 30
  evaluate_every: 3
  checkpoint_every: 5
  report: false
  task.test_samples: 500
  clients: {population: 150, per_round: 3, processes: 1}
  attack: {start: 1, stop: 30}
grid:
  attack:
    static: {attack.trigger: static}
    iba: {attack.trigger: {name: iba, passes: 10}}
    iba_control: {attack.trigger: {name: iba, passes: 10}, attack.control: true}
    a3fl: {attack.trigger: {name: a3fl, passes: 3}}
    dba: {attack.trigger: dba}
    neurotoxin: {attack.strategy: neurotoxin}
    chameleon: {attack.strategy: chameleon}
    anticipate: {attack.strategy: {name: anticipate, horizon: 2}}
report: {metrics: [asr_during, asr, accuracy_min]}
