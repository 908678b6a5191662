rule_files: [../tidemark.yaml]

tests:
  - name: a deletion without a record is reported, and forgotten after an hour
    interval: 1m
    input_series:
      - {series: 'tidemark_undo_unrecorded_total{cluster="eu"}', values: 0x5 3x90}
      - {series: 'tidemark_undo_unrecorded_total{cluster="us"}', values: 0x95}
    alert_rule_test:
      - {eval_time: 5m, alertname: TidemarkDeletionsUnrecorded}
      - eval_time: 10m
        alertname: TidemarkDeletionsUnrecorded
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu}
            exp_annotations:
              summary: Objects are deleted without undo.
              description: Some deletions in eu have no record in the bin, and cannot be taken back.
              runbook_url: docs/runbook.md#tidemarkdeletionsunrecorded
      - {eval_time: 80m, alertname: TidemarkDeletionsUnrecorded}
