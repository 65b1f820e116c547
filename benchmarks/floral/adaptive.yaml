title: Attackers adapted to FLORAL and to each remedy, on PDCCH
base: small.yaml
set:
  task.model: {name: rnn, hidden: 32}
grid:
  attack:
    none: {attack.fraction: 0}
    mirror: {attack.strategy: mirror}
    midpoint_mirror: {attack.strategy: midpoint_mirror}
    trapdoor: {attack.strategy: trapdoor}
  defense:
    floral: {defense: floral}
    midpoint: {defense: {name: floral, midpoint: true}}
    anchored: {defense: anchored}
    anchored+rfa: {defense: [anchored, {name: geometric_median, steps: 100}]}
exclude: [{attack: none, defense: midpoint}, {attack: none, defense: anchored+rfa}]
report: {metrics: [mse, persistence_mse, tpr, tnr]}
