title: FLORAL and the anchored rule on PDCCH, at the paper's size
base: floral-pdcch
controls: false
set: {evaluate_every: 5, checkpoint_every: 5}
grid:
  case:
    floral-gaussian-0.2: {defense: floral}
    anchored-no-attack: {defense: anchored, attack.fraction: 0}
    anchored-flip-0.5: {defense: anchored, attack.fraction: 0.5, attack.strategy: flip}
    anchored-mirror-0.2: {defense: anchored, attack.strategy: mirror}
    anchored-gaussian-0.5: {defense: anchored, attack.fraction: 0.5}
    residual-floral-gaussian-0.2: {defense: floral, task.model.residual: true}
    fedavg-gaussian-0.2: {defense: fedavg}
  seed: [0, 1, 2]
report: {metrics: [mse, mae, persistence_mse, tpr, tnr]}
