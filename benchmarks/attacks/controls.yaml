# The controls for backdoors.yaml. Nothing changes a fixed trigger, so one honest round measures it.
base: quickstart
set:
  {rounds: 21, clients.per_round: 5, attack.fraction: 0.2, attack.control: true, report: false,
   checkpoint_every: 1000}
grid:
  attack:
    static: {attack.trigger: static}
    pixel: {attack.trigger: pixel}
    badnets: {attack.trigger: badnets}
    blended: {attack.trigger: blended}
    dba: {attack.trigger: dba}
    fcba: {attack.trigger: {name: fcba, strips: 3}}
    edge_case: {attack.trigger: edge_case}
    cerp: {attack.trigger: cerp, rounds: 35}
    a3fl: {attack.trigger: {name: a3fl, passes: 5}, rounds: 35}
    iba: {attack.trigger: {name: iba, passes: 5}, rounds: 35}
report: {metrics: [asr_control]}
