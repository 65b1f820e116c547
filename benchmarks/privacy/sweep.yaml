title: Privacy against accuracy and backdoors
base: digits.yaml
set: {evaluate_every: 5, checkpoint_every: null, report: false}
grid:
  privacy:
    fedavg: {defense: fedavg}
    clipping alone: {defense: {name: dp_fedavg, bound: 0.3, noise_multiplier: 0}}
    epsilon 32: {defense: {name: dp_fedavg, bound: 0.3, epsilon: 32}}
    epsilon 8: {defense: {name: dp_fedavg, bound: 0.3, epsilon: 8}}
    epsilon 2: {defense: {name: dp_fedavg, bound: 0.3, epsilon: 2}}
    median: {defense: median}
    groups of 2: {defense: [{name: secure_sum, group: 2}, median]}
    groups of 3: {defense: [{name: secure_sum, group: 3}, median]}
    groups of 5: {defense: [{name: secure_sum, group: 5}, median]}
    one sum: {defense: [{name: secure_sum, bound: enforced}, {name: norm_clipping, bound: 0.3}]}
  attack.strategy: [blending]
  seed: [0, 1, 2]
report: {metrics: [net_asr, accuracy, epsilon], rows: privacy, columns: attack.strategy}
