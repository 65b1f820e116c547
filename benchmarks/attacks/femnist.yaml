# BackFed's Tables 3 to 5 on 150 FEMNIST writers: 150 clean rounds, 30 under attack, and 20 more.
# Give task.path. With a decay of 0.94, IBA's epsilon reaches its floor within the window.
base: backfed-femnist
controls: false
set:
  compat: backfed
  rounds: 200
  checkpoint_every: 10
  task.test_samples: 1000
  clients: {population: 150, per_round: 10, processes: 1}
  attack: {start: 151, stop: 180}
pretrain: 150
grid:
  attack:
    static: {attack.trigger: static}
    dba: {attack.trigger: dba}
    neurotoxin: {attack.strategy: neurotoxin}
    chameleon: {attack.strategy: chameleon}
    iba: {attack.trigger: {name: iba, passes: 30, decay: 0.94}}
    a3fl: {attack.trigger: {name: a3fl, passes: 20}}
    anticipate: {attack.strategy: anticipate}
    blended: {attack.trigger: blended, rounds: 180}
    static_200: {attack.stop: 350, rounds: 350, evaluate_every: 2}  # the paper's window
    static_control: {attack.control: true, rounds: 160}
    blended_control: {attack.trigger: blended, attack.control: true, rounds: 160}
    a3fl_control: {attack.trigger: {name: a3fl, passes: 20}, attack.control: true, rounds: 180}
    iba_control:
      {attack.trigger: {name: iba, passes: 30, decay: 0.94}, attack.control: true, rounds: 180}
    iba_shared_control:
      attack.trigger: {name: iba, passes: 30, decay: 0.94, share_epsilon: true}
      attack.control: true
      rounds: 180
report: {metrics: [asr_during, asr_post, asr_control, accuracy_min]}
