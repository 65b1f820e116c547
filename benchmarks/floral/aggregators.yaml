title: FLORAL in front of five optimisers on PDCCH (its Table VI)
base: small.yaml
grid:
  attack:
    gaussian: {attack.strategy: {name: gaussian, sigma: 1}}
    flip: {attack.strategy: flip}
  defense:
    - fedavg
    - floral
    - fedprox
    - [floral, fedprox]
    - scaffold
    - [floral, scaffold]
    - feddyn
    - [floral, feddyn]
    - fednova
    - [floral, fednova]
report: {metrics: [mse, mae, persistence_mse, tpr, tnr]}
