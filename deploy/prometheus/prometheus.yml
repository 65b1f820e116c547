global:
  scrape_interval: 2s # rounds can be shorter than a second
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: fedsiege
    static_configs:
      - targets: ["server:9464"]
