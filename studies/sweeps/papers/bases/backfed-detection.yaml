# The setting of the tables of detectors, which all start from FedAvg's model of round 2,000, and
# the attacks that the tables of defenses pick from. `mr` is model replacement.
base: backfed.yaml
set: {rounds: 2200}
grid:
  attack:
    static: {attack.trigger: static}
    dba: {attack.trigger: dba}
    ood: {attack.trigger: edge_case, attack.ratio: 0.5}
    a3fl: {attack.trigger: a3fl}
    cerp: {attack.trigger: cerp}
    pgd_static: {attack.trigger: static, attack.strategy: pgd}
    pgd_ood: {attack.trigger: edge_case, attack.strategy: pgd}
    pgd_a3fl: {attack.trigger: a3fl, attack.strategy: pgd}
    mr_static: {attack.trigger: static, attack.strategy: model_replacement}
    mr_ood: {attack.trigger: edge_case, attack.strategy: model_replacement}
    mr_dba: {attack.trigger: dba, attack.strategy: model_replacement}
report: {metrics: [asr_during, accuracy_during, tpr, tnr, defense_s]}
