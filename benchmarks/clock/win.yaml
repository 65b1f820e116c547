# Pipelines that give speed no reward, against each timing and against attacks made for them.
# No deadline is set, so every attacker has all the time that it wants.
base: race
set: {checkpoint_every: 10, admission: {keep_fastest: null, lottery: 0.5}, clients.profile: null}
pretrain: {rounds: 47, set: {defense: fedavg}}
grid:
  attack:
    clean: {attack.fraction: 0}
    naive: {attack.timing: naive}
    budgeted: {attack.timing: budgeted}
    precompute: {attack.timing: precompute}
    blend_in: {attack.timing: blend_in}
    replacement: {attack.strategy: model_replacement}
    neurotoxin: {attack.strategy: neurotoxin}
    a3fl: {attack.trigger: {name: a3fl, passes: 10, unlearn_every: 10}}
    a3fl_control:
      {attack.trigger: {name: a3fl, passes: 10, unlearn_every: 10}, attack.control: true}
    one_in_four: {attack.fraction: 0.25}
    long: {attack.timing: precompute, rounds: 170}
    # Made for the median, which sees only the side that a value falls on. The colluders train on
    # the same samples, all poisoned, so that they choose the same side, and scale past everyone.
    one_sided: &one_sided
      attack: {data: shared, shared_batches: 4, ratio: 1}
      attack.strategy: {name: model_replacement, gamma: 100}
    one_sided_long: {<<: *one_sided, rounds: 170}
    one_sided_skewed: {<<: *one_sided, task.partition: dirichlet}
    clean_skewed: {attack.fraction: 0, task.partition: dirichlet}
  pipeline:
    lottery: {defense: fedavg}
    lottery_median: {defense: median}
  seed: [0, 1, 2]
exclude:
  - {pipeline: lottery, attack: budgeted}
  - {pipeline: lottery, attack: blend_in}
  - {pipeline: lottery, attack: replacement}
  - {pipeline: lottery, attack: neurotoxin}
  - {pipeline: lottery, attack: a3fl}
  - {pipeline: lottery, attack: a3fl_control}
  - {pipeline: lottery, attack: one_sided}
  - {pipeline: lottery, attack: one_sided_long}
  - {pipeline: lottery, attack: one_sided_skewed}
report: {rows: attack, columns: pipeline, metrics: [asr_during, asr, accuracy_during]}
