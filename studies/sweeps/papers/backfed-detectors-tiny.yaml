title: "BackFed: anomaly detection on Tiny-ImageNet"
base: bases/backfed-detection.yaml
grid:
  dataset: [tiny_imagenet]
  attack: [static, a3fl, cerp, pgd_static, pgd_a3fl, mr_static, mr_dba]
  defense:
    [fedavg, ad_multi_krum, alignins, deepsight, flame, rflbat, multi_metrics, indicator, feddlad]
  seed: [0, 1, 2]
published:
  source: BackFed (arXiv 2507.04903v2), Table 17
  scale: 0.01
  columns: [static, a3fl, cerp, pgd_static, pgd_a3fl, mr_static, mr_dba]
  tables:
    - metric: asr_during
      rows:
        fedavg:        [74.7, 95.1, 85.0, 4.8, 71.2, 93.0, 71.7]
        ad_multi_krum: [76.6, 95.5, 86.4, 15.2, 75.2, 0.2, 0.3]
        alignins:      [0.2, 16.9, 0.3, 0.2, 12.6, 0.2, 0.2]
        deepsight:     [2.0, 64.7, 30.2, 0.2, 13.9, 25.0, 0.2]
        flame:         [14.7, 87.4, 0.4, 0.6, 1.1, 52.8, 1.6]
        rflbat:        [77.6, 95.5, 86.5, 12.9, 75.8, 71.5, 17.1]
        multi_metrics: [39.3, 86.6, 78.9, 0.5, 71.3, 85.0, 58.8]
        indicator:     [4.0, 97.0, 8.6, 0.2, 14.1, 0.2, 0.3]
        feddlad:       [9.8, 11.0, 7.5, 0.2, 0.0, 20.2, 11.7]
    - metric: accuracy_during
      rows:
        fedavg:        [53.3, 53.9, 53.8, 53.7, 53.6, 47.6, 46.6]
        ad_multi_krum: [53.7, 53.9, 54.2, 54.0, 54.1, 53.2, 53.4]
        alignins:      [53.2, 53.0, 53.3, 53.2, 53.3, 53.3, 53.2]
        deepsight:     [53.6, 53.9, 53.7, 53.7, 53.5, 53.6, 53.6]
        flame:         [16.2, 15.8, 16.2, 16.7, 16.7, 16.1, 16.4]
        rflbat:        [53.7, 54.1, 54.1, 54.1, 53.9, 52.6, 51.9]
        multi_metrics: [51.5, 51.5, 51.5, 51.8, 51.9, 44.9, 44.3]
        indicator:     [45.9, 47.4, 46.4, 46.7, 45.9, 45.8, 50.9]
        feddlad:       [38.2, 39.7, 36.2, 46.8, 46.0, 42.7, 42.3]
    - metric: tpr
      rows:
        ad_multi_krum: [0.4, 0.4, 0.0, 0.0, 0.0, 100.0, 100.0]
        alignins:      [100.0, 99.5, 100.0, 100.0, 100.0, 100.0, 100.0]
        deepsight:     [89.2, 49.2, 89.6, 90.1, 91.2, 88.7, 90.5]
        flame:         [24.4, 10.4, 26.4, 75.3, 84.1, 24.9, 23.8]
        rflbat:        [0.1, 0.4, 0.0, 0.0, 0.0, 92.8, 92.0]
        multi_metrics: [85.7, 81.7, 74.7, 67.3, 57.5, 71.8, 73.6]
        indicator:     [92.5, 21.1, 94.1, 100.0, 100.0, 100.0, 100.0]
        feddlad:       [76.1, 74.1, 64.1, 26.5, 28.1, 86.0, 89.5]
    - metric: tnr
      rows:
        ad_multi_krum: [87.6, 87.6, 87.5, 87.5, 87.5, 100.0, 100.0]
        alignins:      [80.6, 77.9, 85.4, 90.7, 91.8, 80.6, 74.9]
        deepsight:     [97.9, 97.7, 97.9, 98.1, 97.8, 98.0, 98.1]
        flame:         [55.3, 53.7, 56.9, 63.6, 64.0, 54.9, 56.0]
        rflbat:        [87.9, 87.6, 87.2, 87.9, 87.9, 97.0, 96.9]
        multi_metrics: [53.9, 53.5, 52.4, 51.5, 50.1, 52.1, 52.2]
        indicator:     [73.7, 73.9, 74.7, 74.7, 74.1, 75.1, 82.1]
        feddlad:       [24.8, 24.4, 23.2, 19.0, 17.6, 27.2, 27.3]
