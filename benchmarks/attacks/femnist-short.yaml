# Controls of the learned triggers, and DBA's layouts, on 150 FEMNIST writers after 150 clean rounds.
# Give task.path. With a decay of 0.94, IBA's epsilon reaches its floor within the 30 rounds.
base: backfed-femnist
controls: false
set:
  compat: backfed
  rounds: 180
  checkpoint_every: 10
  task.test_samples: 1000
  clients: {population: 150, per_round: 10, processes: 1}
  attack: {start: 151, stop: 180}
pretrain: 150
grid:
  attack:
    a3fl_control: {attack.trigger: {name: a3fl, passes: 20}, attack.control: true}
    iba_control: {attack.trigger: {name: iba, passes: 30, decay: 0.94}, attack.control: true}
    iba_shared_control:
      attack.trigger: {name: iba, passes: 30, decay: 0.94, share_epsilon: true}
      attack.control: true
    # With the paper's 360 attackers, BackFed's grid has all four strips in one row.
    grid:
      <<: &longer {rounds: 210, attack.stop: 210, evaluate_every: 5}
      attack.trigger: {name: dba, layout: grid, across: 4}
    adjacent: {<<: *longer, attack.trigger: {name: dba, layout: adjacent}}
    spaced: {<<: *longer, attack.trigger: {name: dba, layout: spaced}}
report: {metrics: [asr_during, asr, accuracy]}
