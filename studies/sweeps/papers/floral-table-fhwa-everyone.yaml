# FLORAL's comparison under Gaussian noise on FHWA, with every client in each round.
title: "FLORAL: defenses on FHWA, all clients taking part"
base: floral-table-fhwa
set:
  clients.per_round: 100
  defense_options: {krum: {f: 20}, multi_krum: {f: 20}}
grid:
  attack: [gaussian]
published:
  source: Formal Logic-guided Robust Federated Learning against Poisoning Attacks, Table II
  columns: [gaussian]
  tables:
    - metric: mse
      rows:
        krum:       [0.0139]
        multi_krum: [0.5991]
        rfa:        [0.0027]
        foolsgold:  [0.7358]
        flame:      [0.0134]
        rlr:        [0.3283]
        fldetector: [0.3959]
        floral:     [0.0021]
    - metric: mae
      rows:
        krum:       [0.0741]
        multi_krum: [0.6316]
        rfa:        [0.0338]
        foolsgold:  [0.7491]
        flame:      [0.0703]
        rlr:        [0.4439]
        fldetector: [0.4986]
        floral:     [0.0351]
