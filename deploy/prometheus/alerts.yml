groups:
  - name: fedsiege
    rules:
      # Five times the mean round, so that a run whose rounds are always long stays quiet.
      - alert: FedsiegeRoundStalled
        expr: |
          time() - fedsiege_last_round_timestamp_seconds > 300
          unless time() - fedsiege_last_round_timestamp_seconds
            < 5 * fedsiege_round_duration_seconds_sum / fedsiege_round_duration_seconds_count
        labels:
          severity: warning
        annotations:
          summary: "No round has ended on {{ $labels.instance }} for {{ $value | humanizeDuration }}."

      - alert: FedsiegeClientsMissing
        expr: fedsiege_clients_expected - fedsiege_clients_connected > 0 and fedsiege_round > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Client processes not connected to {{ $labels.instance }}: {{ $value }}."

      - alert: FedsiegeUpdatesLost
        expr: increase(fedsiege_invitations_total{outcome="lost"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Invited clients of {{ $labels.instance }} were lost in the last 5 minutes."
