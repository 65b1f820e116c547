# FLORAL's Table V and Figure 3 on PDCCH. Krum is told the attackers' share of a round.
title: "FLORAL: noise on PDCCH, by the attackers' share"
base: floral-table-pdcch
grid:
  attack: [gaussian]
  share:
    0.05: {attack.fraction: 0.05, defense_options: {krum: {f: 1}, multi_krum: {f: 1}}}
    0.1: {attack.fraction: 0.1, defense_options: {krum: {f: 1}, multi_krum: {f: 1}}}
    0.2: {attack.fraction: 0.2, defense_options: {krum: {f: 3}, multi_krum: {f: 3}}}
    0.3: {attack.fraction: 0.3, defense_options: {krum: {f: 4}, multi_krum: {f: 4}}}
    0.5: {attack.fraction: 0.5, defense_options: {krum: {f: 7}, multi_krum: {f: 7}}}
report: {rows: defense, columns: share}
published:
  source: Formal Logic-guided Robust Federated Learning against Poisoning Attacks, Table V
  note: The paper states SGD and gives no scale for the noise. These runs use Adam, and 1.
  column_axis: share
  columns: [0.05, 0.1, 0.2, 0.3, 0.5]
  tables:
    - metric: mse
      rows:
        krum:       [0.0078, 0.0070, 0.0051, 0.0072, 0.0068]
        multi_krum: [0.0044, 0.2987, 0.7665, 1.178, 7.643]
        rfa:        [0.0048, 0.0051, 0.0053, 0.0052, 0.0048]
        foolsgold:  [0.0076, 0.0080, 0.0765, 0.0551, 0.0424]
        flame:      [0.0046, 0.0047, 0.0050, 0.0050, 0.0780]
        rlr:        [0.0978, 2.011, 2.515, 2.456, 39.88]
        fldetector: [0.0047, 0.0043, 1.862, 1.788, 10.97]
        floral:     [0.0047, 0.0047, 0.0045, 0.0045, 0.0047]
    - metric: mae
      rows:
        krum:       [0.0505, 0.0485, 0.0435, 0.0496, 0.0425]
        multi_krum: [0.0379, 0.3869, 0.7005, 0.8686, 2.181]
        rfa:        [0.0388, 0.0392, 0.0398, 0.0395, 0.0388]
        foolsgold:  [0.0492, 0.0605, 0.1950, 0.1594, 0.1394]
        flame:      [0.0394, 0.0389, 0.0391, 0.0393, 0.2025]
        rlr:        [0.2679, 1.117, 1.403, 1.367, 5.820]
        fldetector: [0.0393, 0.0408, 1.170, 1.156, 2.650]
        floral:     [0.0384, 0.0387, 0.0376, 0.0382, 0.0395]
