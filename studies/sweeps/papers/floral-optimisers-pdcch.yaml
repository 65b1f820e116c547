# Five optimisers, each alone and behind FLORAL. The paper's values are in the sweep for FHWA.
title: "FLORAL: optimisers on PDCCH"
base: bases/floral.yaml
set:
  defense_options: {fedprox: {mu: 0.01}, feddyn: {alpha: 0.1}, fednova: {weighted: true}}
grid:
  attack: [gaussian, flip]
  defense:
    fedavg: {defense: fedavg_weighted}
    floral+fedavg: {defense: [floral, fedavg_weighted]}
    fedprox: {defense: [fedprox, fedavg_weighted]}
    floral+fedprox: {defense: [floral, fedprox, fedavg_weighted]}
    scaffold: {defense: scaffold}
    floral+scaffold: {defense: [floral, scaffold]}
    feddyn: {defense: feddyn}
    floral+feddyn: {defense: [floral, feddyn]}
    fednova: {defense: [fednova, fedavg_weighted]}
    floral+fednova: {defense: [floral, fednova, fedavg_weighted]}
