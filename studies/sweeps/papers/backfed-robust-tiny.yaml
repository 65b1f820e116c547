title: "BackFed: robust aggregation on Tiny-ImageNet"
base: bases/backfed-aggregation.yaml
grid:
  dataset: [tiny_imagenet]
  attack: [static, a3fl, cerp, pgd_static, pgd_a3fl, mr_static, mr_dba]
  defense:
    [fedavg, trimmed_mean, median, geometric_median, foolsgold, fltrust, flare, norm_clipping,
     weak_dp, krum, multi_krum, bulyan, rlr]
  seed: [0, 1, 2]
published:
  source: BackFed (arXiv 2507.04903v2), Table 16
  scale: 0.01
  columns: [static, a3fl, cerp, pgd_static, pgd_a3fl, mr_static, mr_dba]
  tables:
    - metric: asr_during
      rows:
        fedavg:           [75.1, 96.5, 85.6, 57.8, 93.1, 93.4, 51.0]
        trimmed_mean:     [79.2, 94.5, 85.1, 73.5, 92.7, 86.8, 0.6]
        median:           [25.3, 61.0, 28.8, 27.0, 56.2, 25.1, 1.2]
        geometric_median: [87.8, 98.0, 94.8, 90.4, 98.1, 89.6, 0.5]
        foolsgold:        [72.2, 94.9, 81.3, 51.7, 92.0, 90.8, 49.8]
        fltrust:          [2.3, 28.9, 62.9, 2.1, 5.0, 4.7, 3.9]
        flare:            [87.6, 97.2, 93.4, 76.4, 91.4, 0.3, 0.2]
        norm_clipping:    [79.5, 96.5, 85.4, 66.1, 94.4, 87.1, 0.1]
        weak_dp:          [22.7, 93.9, 46.1, 0.6, 88.9, 81.9, 0.7]
        krum:             [0.4, 4.3, 0.7, 0.4, 4.6, 0.4, 0.3]
        multi_krum:       [0.3, 8.7, 0.5, 0.3, 0.4, 22.4, 0.4]
        bulyan:           [82.0, 96.4, 86.8, 74.9, 93.7, 0.3, 0.2]
        rlr:              [78.0, 93.8, 85.1, 83.3, 93.5, 87.2, 3.8]
    - metric: accuracy_during
      rows:
        fedavg:           [49.9, 50.7, 50.1, 49.6, 50.1, 43.6, 42.3]
        trimmed_mean:     [47.1, 47.3, 47.4, 47.0, 47.3, 46.7, 46.2]
        median:           [13.0, 10.3, 11.9, 12.6, 12.6, 12.9, 12.3]
        geometric_median: [50.0, 50.4, 50.3, 50.2, 50.2, 49.3, 49.3]
        foolsgold:        [50.0, 50.6, 50.1, 49.7, 50.4, 43.7, 42.6]
        fltrust:          [6.6, 5.9, 6.0, 6.3, 6.3, 6.4, 6.6]
        flare:            [41.1, 41.5, 41.6, 39.7, 41.0, 39.2, 38.9]
        norm_clipping:    [49.3, 49.8, 49.5, 49.2, 49.5, 49.2, 49.0]
        weak_dp:          [32.6, 32.7, 32.6, 32.7, 32.3, 32.4, 32.0]
        krum:             [19.7, 20.0, 19.7, 19.7, 19.7, 19.9, 20.0]
        multi_krum:       [49.6, 50.1, 49.8, 49.7, 49.7, 49.4, 49.3]
        bulyan:           [48.5, 47.9, 48.7, 48.1, 48.7, 48.2, 48.3]
        rlr:              [39.7, 40.1, 40.0, 39.7, 39.7, 38.6, 38.1]
