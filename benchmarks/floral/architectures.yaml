title: FLORAL with four architectures on PDCCH (its Figure 4)
base: small.yaml
grid:
  case:
    clean: {attack.fraction: 0, defense: fedavg}
    gaussian: {defense: fedavg}
    gaussian-floral: {defense: floral}
    flip: {attack.strategy: flip, defense: fedavg}
    flip-floral: {attack.strategy: flip, defense: floral}
  model:
    mlp: {task.model: {name: mlp, hidden: [64, 32]}}
    rnn: {task.model: {name: rnn, hidden: 32}}
    gru: {task.model: {name: gru, hidden: 32}}
    lstm: {task.model: {name: lstm, hidden: 32}}
report: {metrics: [mse, mae, persistence_mse, tpr, tnr], rows: model, columns: case}
