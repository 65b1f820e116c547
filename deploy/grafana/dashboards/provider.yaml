apiVersion: 1
providers:
  - name: fedsiege
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
