title: FLORAL on FHWA with 100 clients, a fifth of them hostile (its Tables II and IV)
base: floral-fhwa
controls: false
set:
  rounds: 10
  training: {epochs: 1, lr: 0.01}
  clients.processes: 1
  evaluate_every: 10
  checkpoint_every: 10
  report: false
grid:
  attack:
    none: {attack.fraction: 0}
    gaussian: {attack.strategy: {name: gaussian, sigma: 1}}
    flip: {attack.strategy: flip}
  defense:
    fedavg: {defense: fedavg}
    rfa: {defense: {name: geometric_median, steps: 100}}
    floral: {defense: {name: floral, gamma: 0.2}}
    anchored: {defense: anchored}
exclude: [{attack: none, defense: rfa}, {attack: none, defense: anchored}]
report: {metrics: [mse, mae, persistence_mse, tpr, tnr]}
