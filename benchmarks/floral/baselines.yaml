title: FLORAL's baselines, attacks and ratios on PDCCH (its Tables II, III and V)
base: small.yaml
grid:
  attack:
    none: {attack.fraction: 0}
    gaussian-0.05: {attack.fraction: 0.05}
    gaussian-0.1: {attack.fraction: 0.1}
    gaussian-0.2: {attack.fraction: 0.2}
    gaussian-0.3: {attack.fraction: 0.3}
    gaussian-0.5: {attack.fraction: 0.5}
    gaussian-all-invited: {clients.per_round: 30}
    flip: {attack.strategy: flip}
    flip-pgd: {attack.strategy: [flip, {name: pgd, radius: honest}]}
    flip-constrain: {attack.strategy: [flip, constrain_and_scale]}
    flip-replace: {attack.strategy: [flip, {name: model_replacement, gamma: exact}]}
  defense:
    fedavg: {defense: fedavg}
    krum: {defense: {name: krum, f: 3}}
    multi_krum: {defense: {name: multi_krum, f: 3}}
    rfa: {defense: {name: geometric_median, steps: 100}}
    foolsgold: {defense: foolsgold}
    flame: {defense: flame}
    rlr: {defense: {name: rlr, threshold: 1}}
    fldetector: {defense: {name: fldetector, window: 3}}
    floral: {defense: floral}
    anchored: {defense: anchored}
report: {metrics: [mse, mae, persistence_mse, tpr, tnr]}
