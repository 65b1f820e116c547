# For `promtool test rules`. Its clock starts at 0, and a series has one value a minute.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: rounds of 1 s stop after two minutes
    interval: 1m
    input_series:
      - {series: 'fedsiege_last_round_timestamp_seconds{instance="a"}', values: 0 60 120+0x10}
      - {series: 'fedsiege_round_duration_seconds_sum{instance="a"}', values: 0 60 120+0x10}
      - {series: 'fedsiege_round_duration_seconds_count{instance="a"}', values: 0 60 120+0x10}
    alert_rule_test:
      - {eval_time: 7m, alertname: FedsiegeRoundStalled, exp_alerts: []}
      - eval_time: 8m
        alertname: FedsiegeRoundStalled
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: No round has ended on a for 6m 0s.}

  - name: rounds of ten minutes are stalled only after fifty
    interval: 1m
    input_series:
      - {series: 'fedsiege_last_round_timestamp_seconds{instance="a"}', values: 0+0x60}
      - {series: 'fedsiege_round_duration_seconds_sum{instance="a"}', values: 1200+0x60}
      - {series: 'fedsiege_round_duration_seconds_count{instance="a"}', values: 2+0x60}
    alert_rule_test:
      - {eval_time: 49m, alertname: FedsiegeRoundStalled, exp_alerts: []}
      - eval_time: 51m
        alertname: FedsiegeRoundStalled
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: No round has ended on a for 51m 0s.}

  - name: a slow enrolment is no alert, and three clients that leave later are
    interval: 1m
    input_series:
      - {series: 'fedsiege_round{instance="a"}', values: 0 0 0 1+1x10}
      - {series: 'fedsiege_clients_expected{instance="a"}', values: 10+0x13}
      - {series: 'fedsiege_clients_connected{instance="a"}', values: 1 2 3 10 10 7+0x8}
      - {series: 'fedsiege_invitations_total{instance="a",outcome="lost"}', values: 0+0x4 3+0x8}
    alert_rule_test:
      - {eval_time: 2m, alertname: FedsiegeClientsMissing, exp_alerts: []}
      - eval_time: 6m
        alertname: FedsiegeClientsMissing
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "Client processes not connected to a: 3."}
      - {eval_time: 4m, alertname: FedsiegeUpdatesLost, exp_alerts: []}
      - eval_time: 6m
        alertname: FedsiegeUpdatesLost
        exp_alerts:
          - exp_labels: {instance: a, outcome: lost, severity: warning}
            exp_annotations: {summary: Invited clients of a were lost in the last 5 minutes.}
      - {eval_time: 12m, alertname: FedsiegeUpdatesLost, exp_alerts: []}
