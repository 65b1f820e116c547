# Admission rules against timings. Rounds 48 to 50 are clean, and calibrate `2x`.
base: race
set: {checkpoint_every: null, report: false}
pretrain: {rounds: 47, set: {clients.profile: null, engine: simulated}}
controls: false
grid:
  rule:
    none: {admission: null, clients.profile: null}  # with no race, emulation would change nothing
    fastest: {admission.keep_fastest: 0.25}
    deadline: {admission.keep_fastest: null, admission.deadline: 2x}
  timing:
    naive: {attack.timing: naive}
    budgeted: {attack.timing: budgeted}
    precompute: {attack.timing: precompute}
    blend_in: {attack.timing: blend_in}
    free: {attack.timing: {name: precompute, cost: free}}
  seed: [0, 1, 2, 3, 4]
exclude:
  - {rule: none, timing: budgeted}
  - {rule: none, timing: precompute}
  - {rule: none, timing: blend_in}
  - {rule: none, timing: free}
  - {rule: deadline, timing: free}
report: {rows: timing, columns: rule, metrics: [asr_during, asr, accuracy, attacker_share.kept]}
