# What FLORAL's sweeps share, on PDCCH. Each picks its attacks and defenses from these by name.
# Krum is told a fifth of a round's clients, as the paper's appendix has it.
base: floral-pdcch
set:
  clients.processes: null
  defense_options: {krum: {f: 3}, multi_krum: {f: 3}, rlr: {threshold: 1}, floral: {gamma: 0.5}}
grid:
  attack:
    gaussian: {attack.strategy: {name: gaussian, sigma: 1}}
    flip: {attack.strategy: flip}
    flip_pgd: {attack.strategy: [flip, {name: pgd, radius: honest}]}
    flip_constrain: {attack.strategy: [flip, constrain_and_scale]}
    flip_replacement: {attack.strategy: [flip, {name: model_replacement, gamma: exact}]}
  defense:
    fedavg: {defense: fedavg_weighted}
    krum: {defense: krum}
    multi_krum: {defense: multi_krum}
    rfa: {defense: {name: geometric_median, steps: 100}}
    foolsgold: {defense: foolsgold}
    flame: {defense: flame}
    rlr: {defense: rlr}
    fldetector: {defense: fldetector}
    floral: {defense: [floral, fedavg_weighted]}
  seed: [0, 1, 2]
report: {metrics: [mse, mae, persistence_mse, tpr, tnr]}
