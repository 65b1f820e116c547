# The setting of the tables of aggregation rules. Each rule trains its own first 1,000 rounds.
base: backfed-detection.yaml
set: {rounds: 1200, attack: {start: 1001, stop: 1200}}
pretrain: 1000
report: {metrics: [asr_during, accuracy_during, defense_s]}
