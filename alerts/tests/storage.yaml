rule_files: [../tidemark.yaml]
evaluation_interval: 1m
tests:
  - name: etcd passes 80% of its limit
    interval: 1m
    input_series:
      - {series: 'tidemark_storage_size_bytes{instance="a"}', values: '70x20 85x30'}
      - {series: 'tidemark_storage_limit_bytes{instance="a"}', values: '100x51'}
    alert_rule_test:
      - {alertname: TidemarkStorageNearlyFull, eval_time: 20m, exp_alerts: []}
      - alertname: TidemarkStorageNearlyFull
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: etcd is near its limit.
              description: "etcd holds 85% of its limit."
              runbook_url: docs/runbook.md#tidemarkstoragenearlyfull

  - name: No growth, then slow growth, and then a runaway that only one replica sees
    interval: 1m
    input_series:
      - {series: 'tidemark_storage_full_timestamp_seconds{instance="a", cluster="eu"}', values: 'Inf Inf Inf Inf Inf 90000x14 3000x10'}
      - {series: 'tidemark_storage_runaway{instance="a", cluster="eu"}', values: '0x30'}
      - {series: 'tidemark_storage_runaway{instance="b", cluster="eu", user="bot", resource="configmaps", namespace="etl"}', values: '_x20 1x10'}
    alert_rule_test:
      - {alertname: TidemarkStorageFilling, eval_time: 4m, exp_alerts: []}
      - {alertname: TidemarkStorageFilling, eval_time: 19m, exp_alerts: []}
      - {alertname: TidemarkStorageRunaway, eval_time: 19m, exp_alerts: []}
      - alertname: TidemarkStorageFilling
        eval_time: 25m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: critical}
            exp_annotations:
              summary: etcd will be full within an hour.
              description: "At its present growth, etcd in eu soon refuses every write."
              runbook_url: docs/runbook.md#tidemarkstoragefilling
      - alertname: TidemarkStorageRunaway
        eval_time: 25m
        exp_alerts:
          - exp_labels: {cluster: eu, user: bot, resource: configmaps, namespace: etl, severity: warning}
            exp_annotations:
              summary: One writer fills etcd.
              description: "bot fills etcd in eu with configmaps in the namespace etl."
              runbook_url: docs/runbook.md#tidemarkstoragerunaway

  - name: Metrics that cannot be read matter only where there is a limit
    interval: 1m
    input_series:
      - {series: 'tidemark_storage_readable{cluster="eu"}', values: '1x10 0x30'}
      - {series: 'tidemark_storage_readable{cluster="us"}', values: '0x41'}
      - {series: 'tidemark_storage_limit_bytes{cluster="eu"}', values: '100x41'}
    alert_rule_test:
      - {alertname: TidemarkStorageUnknown, eval_time: 20m, exp_alerts: []}
      - alertname: TidemarkStorageUnknown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: warning}
            exp_annotations:
              summary: The size of etcd is not known.
              description: "Nothing forecasts or stops the growth of etcd in eu."
              runbook_url: docs/runbook.md#tidemarkstorageunknown
