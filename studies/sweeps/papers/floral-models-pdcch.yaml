# FLORAL's Figure 4, a plot that names no dataset. Its text gives one pair of values: under flip,
# FLORAL takes the LSTM's MSE from 0.06 to 0.02. The controls are its models with no attack.
title: "FLORAL: architectures on PDCCH"
base: bases/floral.yaml
grid:
  attack: [gaussian, flip]
  defense: [fedavg, floral]
  task.model: [mlp, rnn, gru, lstm]
report: {rows: task.model, columns: defense, metrics: [mse, control.mse, mae, tpr, tnr]}
