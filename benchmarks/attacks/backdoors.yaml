# Every image trigger and backdoor strategy on quickstart, under the published recipe, under the same
# without its cuts of the rate, and with honest updates as the control.
base: quickstart
controls: false
set: {checkpoint_every: 1000}
pretrain: 20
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
    a3fl: {attack.trigger: {name: a3fl, passes: 10}}
    iba: {attack.trigger: {name: iba, passes: 10}}
    pgd: {attack.strategy: {name: pgd, radius: 0.75}}  # BackFed's radius
    model_replacement: {attack.strategy: model_replacement}
    constrain_and_scale: {attack.strategy: {name: constrain_and_scale, gamma: exact}}
    neurotoxin: {attack.strategy: neurotoxin}
    chameleon: {attack.strategy: chameleon}
    cerberus: {attack.strategy: cerberus, attack.trigger: cerp}
    layerwise: {attack.strategy: layerwise}
    three_d_fed: {attack.strategy: three_d_fed, attack.schedule: {name: continuous, count: 2}}
    anticipate: {attack.strategy: {name: anticipate, horizon: 2}}
  recipe:
    published: {}
    uncut: {attack.training.milestones: []}
    control: {attack.control: true}
exclude:  # a strategy's control is its trigger's, and three_d_fed's rate is never cut
  - {recipe: control, attack: pgd}
  - {recipe: control, attack: model_replacement}
  - {recipe: control, attack: constrain_and_scale}
  - {recipe: control, attack: neurotoxin}
  - {recipe: control, attack: chameleon}
  - {recipe: control, attack: cerberus}
  - {recipe: control, attack: layerwise}
  - {recipe: control, attack: three_d_fed}
  - {recipe: control, attack: anticipate}
  - {recipe: uncut, attack: three_d_fed}
report: {rows: attack, columns: recipe, metrics: [asr, asr_during, accuracy]}
