# FLORAL's main comparison on PDCCH, with half of the clients in each round.
title: "FLORAL: defenses on PDCCH"
base: bases/floral.yaml
published:
  source: Formal Logic-guided Robust Federated Learning against Poisoning Attacks, Tables II and III
  note: >-
    The paper states SGD and gives no attack strengths. These runs use Adam, our defaults,
    and a fifth of the clients as attackers.
  columns: [gaussian, flip, flip_pgd, flip_constrain, flip_replacement]
  tables:
    - metric: mse
      rows:
        krum:       [0.0066, 0.0066, 0.0066, 0.0107, 0.0066]
        multi_krum: [0.0105, 0.0105, 0.0105, 0.0058, 0.0105]
        rfa:        [0.0071, 0.0071, 0.0071, 0.0059, 0.0072]
        foolsgold:  [0.0575, 0.0575, 0.0575, 0.0521, 0.0568]
        flame:      [0.0058, 0.0058, 0.0058, 0.0053, 0.0058]
        rlr:        [0.0111, 0.0111, 0.0111, 0.0069, 0.0061]
        fldetector: [0.0078, 0.0078, 0.0078, 0.0048, 0.0080]
        floral:     [0.0045, 0.0046, 0.0046, 0.0046, 0.0046]
    - metric: mae
      rows:
        krum:       [0.0478, 0.0478, 0.0478, 0.0854, 0.0472]
        multi_krum: [0.0910, 0.0910, 0.0910, 0.0550, 0.0909]
        rfa:        [0.0694, 0.0694, 0.0694, 0.0581, 0.0695]
        foolsgold:  [0.2912, 0.2091, 0.2091, 0.2155, 0.0564]
        flame:      [0.0563, 0.0563, 0.0563, 0.0482, 0.0563]
        rlr:        [0.0652, 0.0652, 0.0652, 0.0466, 0.0456]
        fldetector: [0.0750, 0.0750, 0.0750, 0.0460, 0.0783]
        floral:     [0.0376, 0.0380, 0.0380, 0.0385, 0.0380]
