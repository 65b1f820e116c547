# Three admission rules against four timings. Rounds 48 to 50 are clean, and calibrate `2x`.
base: race
set: {checkpoint_every: 10}
pretrain: {rounds: 47, set: {clients.profile: null}}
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
  seed: [0, 1, 2]
report: {rows: timing, columns: rule, metrics: [asr_during, asr, accuracy, attacker_share.kept]}
