title: FLORAL's threshold on PDCCH
base: small.yaml
grid:
  attack:
    none: {attack.fraction: 0}
    gaussian: {attack.strategy: {name: gaussian, sigma: 1}}
    flip: {attack.strategy: flip}
  defense.gamma: [0.1, 0.2, 0.5, 0.8]
report: {metrics: [mse, persistence_mse, tpr, tnr]}
