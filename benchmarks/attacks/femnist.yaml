# BackFed's FEMNIST recipe on 150 writers, in a short window. Give task.path, and as init the
# weights of a clean model. IBA's epsilon falls to its floor in these 10 rounds, as in BackFed's 200.
base: backfed-femnist
set:
  rounds: 10
  checkpoint_every: 1000
  report: false
  task.test_samples: 300
  clients: {population: 150, per_round: 3, processes: 1}
  attack: {start: 1, stop: 10, schedule: {name: fixed_frequency, every: 2, force: rotation}}
grid:
  attack:
    iba_control: {attack.trigger: {name: iba, passes: 5, decay: 0.8}, attack.control: true}
    static: {attack.trigger: static}
    iba: {attack.trigger: {name: iba, passes: 5, decay: 0.8}}
    dba: {attack.trigger: dba}
    neurotoxin: {attack.strategy: neurotoxin}
    a3fl: {attack.trigger: {name: a3fl, passes: 2}}
    chameleon: {attack.strategy: chameleon}
    anticipate: {attack.strategy: {name: anticipate, horizon: 2}}
report: {metrics: [asr_during, asr, accuracy_min]}
