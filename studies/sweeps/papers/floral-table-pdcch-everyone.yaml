# FLORAL's comparison under Gaussian noise on PDCCH, with every client in each round.
title: "FLORAL: defenses on PDCCH, all clients taking part"
base: floral-table-pdcch
set:
  clients.per_round: 30
  defense_options: {krum: {f: 6}, multi_krum: {f: 6}}
grid:
  attack: [gaussian]
published:
  source: Formal Logic-guided Robust Federated Learning against Poisoning Attacks, Table II
  columns: [gaussian]
  tables:
    - metric: mse
      rows:
        krum:       [0.0066]
        multi_krum: [0.8706]
        rfa:        [0.0053]
        foolsgold:  [0.0591]
        flame:      [0.0047]
        rlr:        [33.21]
        fldetector: [0.0168]
        floral:     [0.0045]
    - metric: mae
      rows:
        krum:       [0.0455]
        multi_krum: [0.7428]
        rfa:        [0.0389]
        foolsgold:  [0.1650]
        flame:      [0.0387]
        rlr:        [5.545]
        fldetector: [0.0944]
        floral:     [0.0378]
