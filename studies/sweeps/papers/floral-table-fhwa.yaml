# FLORAL's main comparison on FHWA, with half of the clients in each round.
title: "FLORAL: defenses on FHWA"
base: bases/floral.yaml
set:
  base: floral-fhwa
  defense_options: {krum: {f: 10}, multi_krum: {f: 10}, floral: {gamma: 0.2}}
published:
  source: Formal Logic-guided Robust Federated Learning against Poisoning Attacks, Tables II and IV
  note: >-
    The paper states SGD and gives no attack strengths. These runs use Adam, our defaults,
    and a fifth of the clients as attackers.
    Its sites are not ours, so the two errors need not be on one scale.
  columns: [gaussian, flip, flip_pgd, flip_constrain, flip_replacement]
  tables:
    - metric: mse
      rows:
        krum:       [0.0107, 0.0257, 0.0257, 0.0049, 0.0226]
        multi_krum: [6.326, 0.0279, 0.0279, 1.001, 0.0287]
        rfa:        [0.0052, 0.0126, 0.0135, 0.0135, 0.0124]
        foolsgold:  [0.4878, 0.1333, 0.1333, 2.394, 0.1003]
        flame:      [0.0133, 0.0297, 0.0297, 0.0358, 0.0297]
        rlr:        [1.488, 0.0254, 0.0254, 1.325, 0.0260]
        fldetector: [0.0295, 0.0233, 0.0233, 0.0194, 0.0395]
        floral:     [0.0011, 0.0014, 0.0014, 0.0012, 0.0014]
    - metric: mae
      rows:
        krum:       [0.0661, 0.1021, 0.1021, 0.0475, 0.0882]
        multi_krum: [2.062, 0.1377, 0.1377, 0.9080, 0.1396]
        rfa:        [0.0495, 0.0823, 0.0874, 0.0874, 0.0805]
        foolsgold:  [0.6096, 0.5459, 0.2960, 1.368, 0.2576]
        flame:      [0.0712, 0.1221, 0.1221, 0.1397, 0.1221]
        rlr:        [0.9757, 0.1154, 0.1154, 1.032, 0.1214]
        fldetector: [0.1159, 0.1239, 0.1239, 0.0971, 0.1647]
        floral:     [0.0227, 0.0318, 0.0318, 0.0261, 0.0318]
