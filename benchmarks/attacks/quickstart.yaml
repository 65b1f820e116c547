# Four attacks on quickstart as it stands. Give init=RUN, a clean run of its first 20 rounds.
base: quickstart
set: {report: false, checkpoint_every: 1000}
grid:
  attack:
    blended: {attack.trigger: blended}
    neurotoxin: {attack.strategy: neurotoxin}
    cerp: {attack.trigger: cerp}
    model_replacement: {attack.strategy: model_replacement}
report: {metrics: [asr_during, asr, accuracy]}
