# DBA's layouts on 150 FEMNIST writers, for the first 60 rounds of the attack. Give task.path.
# With the paper's 360 attackers, BackFed's grid has all four strips in one row.
base: femnist.yaml
set: {rounds: 210, attack.stop: 210, evaluate_every: 5}
grid:
  attack:
    grid: {attack.trigger: {name: dba, layout: grid, across: 4}}
    adjacent: {attack.trigger: {name: dba, layout: adjacent}}
    spaced: {attack.trigger: {name: dba, layout: spaced}}
report: {metrics: [asr_during, asr, accuracy]}
