# Every image trigger and backdoor strategy, in short and small rounds. Give init as for
# quickstart.yaml.
base: quickstart
set: {rounds: 35, clients.per_round: 5, attack.fraction: 0.2, report: false, checkpoint_every: 1000}
grid:
  attack:
    static: {attack.trigger: static}
    pixel: {attack.trigger: pixel}
    badnets: {attack.trigger: badnets}
    blended: {attack.trigger: blended}
    dba: {attack.trigger: dba}
    centralized: {attack.trigger: centralized}
    fcba: {attack.trigger: {name: fcba, strips: 3}}  # with digits' two strips it would be DBA
    edge_case: {attack.trigger: edge_case}
    cerp: {attack.trigger: cerp}
    a3fl: {attack.trigger: {name: a3fl, passes: 5}}
    iba: {attack.trigger: {name: iba, passes: 5}}
    pgd: {attack.strategy: pgd}
    constrain_and_scale: {attack.strategy: {name: constrain_and_scale, gamma: exact}}
    chameleon: {attack.strategy: chameleon}
    cerberus: {attack.strategy: cerberus, attack.trigger: cerp}
    layerwise: {attack.strategy: layerwise}
    three_d_fed:
      attack.strategy: three_d_fed
      attack.schedule: {name: continuous, force: all}
      attack.fraction: 0.05
    anticipate: {attack.strategy: {name: anticipate, horizon: 2}}
report: {metrics: [asr_during, asr, accuracy]}
