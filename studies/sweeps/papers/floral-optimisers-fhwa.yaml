title: "FLORAL: optimisers on FHWA"
base: floral-optimisers-pdcch
set: {base: floral-fhwa, defense_options.floral.gamma: 0.2}
published:
  source: Formal Logic-guided Robust Federated Learning against Poisoning Attacks, Table VI
  note: >-
    The table names no dataset, but its FedAvg+ row is that of FHWA in Tables II and IV. Scaffold's
    MAE of 1.757 is as printed, and cannot go with its MSE. The paper's sites are not ours.
  columns: [gaussian, flip]
  tables:
    - metric: mse
      rows:
        fedavg:          [6.701, 0.0341]
        floral+fedavg:   [0.0011, 0.0014]
        fedprox:         [8.226, 0.0241]
        floral+fedprox:  [0.0027, 0.0027]
        scaffold:        [0.1765, 0.1594]
        floral+scaffold: [0.0128, 0.0103]
        feddyn:          [0.0500, 0.0283]
        floral+feddyn:   [0.0014, 0.0013]
        fednova:         [6.532, 0.0342]
        floral+fednova:  [0.0010, 0.0014]
    - metric: mae
      rows:
        fedavg:          [2.088, 0.1528]
        floral+fedavg:   [0.0227, 0.0318]
        fedprox:         [2.318, 0.1341]
        floral+fedprox:  [0.0457, 0.0463]
        scaffold:        [1.757, 0.3536]
        floral+scaffold: [0.0790, 0.0692]
        feddyn:          [0.1608, 0.1450]
        floral+feddyn:   [0.0301, 0.0278]
        fednova:         [2.073, 0.1528]
        floral+fednova:  [0.0230, 0.0031]
