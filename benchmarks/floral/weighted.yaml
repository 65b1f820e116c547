title: The anchored rule on PDCCH, with the kept updates weighted by their samples
base: headline.yaml
set: {defense: [anchored, fedavg_weighted]}
grid:
  case:
    no-attack: {attack.fraction: 0}
    gaussian-0.5: {attack.fraction: 0.5}
    flip-0.5: {attack.fraction: 0.5, attack.strategy: flip}
    mirror-0.2: {attack.strategy: mirror}
