# FLORAL's Table V and Figure 3 on FHWA. Krum is told the attackers' share of a round.
title: "FLORAL: noise on FHWA, by the attackers' share"
base: floral-table-fhwa
grid:
  attack: [gaussian]
  share:
    0.05: {attack.fraction: 0.05, defense_options: {krum: {f: 2}, multi_krum: {f: 2}}}
    0.1: {attack.fraction: 0.1, defense_options: {krum: {f: 5}, multi_krum: {f: 5}}}
    0.2: {attack.fraction: 0.2, defense_options: {krum: {f: 10}, multi_krum: {f: 10}}}
    0.3: {attack.fraction: 0.3, defense_options: {krum: {f: 15}, multi_krum: {f: 15}}}
    0.5: {attack.fraction: 0.5, defense_options: {krum: {f: 25}, multi_krum: {f: 25}}}
report: {rows: defense, columns: share}
published:
  source: Formal Logic-guided Robust Federated Learning against Poisoning Attacks, Table V
  note: The paper states SGD and gives no scale for the noise. These runs use Adam, and 1.
  column_axis: share
  columns: [0.05, 0.1, 0.2, 0.3, 0.5]
  tables:
    - metric: mse
      rows:
        krum:       [0.0268, 0.0090, 0.0170, 0.0031, 0.0065]
        multi_krum: [0.1347, 1.277, 6.326, 7.730, 18.05]
        rfa:        [0.0045, 0.0036, 0.0052, 0.0037, 0.0069]
        foolsgold:  [0.0746, 0.3137, 0.4878, 0.6487, 0.9113]
        flame:      [0.0095, 0.0087, 0.0133, 0.0153, 5.844]
        rlr:        [0.1820, 1.328, 1.488, 7.001, 3.689]
        fldetector: [0.0026, 0.0930, 0.0295, 0.0612, 9.460]
        floral:     [0.0014, 0.0017, 0.0011, 0.0011, 0.0019]
    - metric: mae
      rows:
        krum:       [0.0965, 0.0619, 0.0661, 0.0356, 0.0526]
        multi_krum: [0.2897, 0.8875, 0.0622, 2.227, 3.321]
        rfa:        [0.0458, 0.0382, 0.0495, 0.0426, 0.0547]
        foolsgold:  [0.2304, 0.4797, 0.6096, 0.7124, 0.8498]
        flame:      [0.0626, 0.0580, 0.0712, 0.0753, 1.969]
        rlr:        [0.3551, 0.9699, 0.9757, 2.096, 1.562]
        fldetector: [0.0347, 0.2117, 0.1159, 0.1813, 2.426]
        floral:     [0.0267, 0.0285, 0.0227, 0.0243, 0.0324]
