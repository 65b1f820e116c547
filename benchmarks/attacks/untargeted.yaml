# Each untargeted attack against a rule that it was designed for, beside that rule with no attack.
base: quickstart
controls: false
set: {rounds: 40, clients.per_round: 10, attack.fraction: 0.3, checkpoint_every: 1000}
pretrain: {rounds: 20, set: {defense: fedavg}}
grid:
  attack:
    fedavg: {attack.fraction: 0}
    label_flip: {attack.strategy: label_flip}
    sign_flip: {attack.strategy: sign_flip}
    ipm: {attack.strategy: ipm}
    median: {defense: median, attack.fraction: 0}
    alie: {defense: median, attack.strategy: alie}
    min_max: {defense: median, attack.strategy: min_max}
    min_max_omniscient: {defense: median, attack.strategy: {name: min_max, knowledge: omniscient}}
    min_sum: {defense: median, attack.strategy: min_sum}
    fang_trim: {defense: median, attack.strategy: fang_trim}
    mimic: {defense: median, attack.strategy: mimic}
    krum: {defense: {name: krum, f: 3}, attack.fraction: 0}
    fang_krum: {defense: {name: krum, f: 3}, attack.strategy: fang_krum}
  seed: [0, 1, 2]
report: {metrics: [accuracy_during, accuracy]}
