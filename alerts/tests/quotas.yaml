# Samples are a minute apart. The instances a and b are replicas; eu and us are clusters.
rule_files: [../tidemark.yaml]
tests:
  - name: Quotas are nearly full, full, roomy and exceeded; an old and a new leader report the first
    input_series:
      - {series: 'tidemark_quota_limit{cluster="eu", instance="a", namespace="etl", quota="pods"}', values: '20x20'}
      - {series: 'tidemark_quota_used{cluster="eu", instance="a", namespace="etl", quota="pods"}', values: '18x20'}
      - {series: 'tidemark_quota_limit{cluster="eu", instance="b", namespace="etl", quota="pods"}', values: '20x20'}
      - {series: 'tidemark_quota_used{cluster="eu", instance="b", namespace="etl", quota="pods"}', values: '18x20'}
      - {series: 'tidemark_quota_limit{cluster="eu", instance="a", quota="gpus"}', values: '16x20'}
      - {series: 'tidemark_quota_used{cluster="eu", instance="a", quota="gpus"}', values: '16x20'}
      - {series: 'tidemark_quota_limit{cluster="us", instance="a", namespace="etl", quota="pods"}', values: '20x20'}
      - {series: 'tidemark_quota_used{cluster="us", instance="a", namespace="etl", quota="pods"}', values: '17x20'}
      - {series: 'tidemark_quota_limit{cluster="us", instance="a", quota="gpus"}', values: '16x20'}
      - {series: 'tidemark_quota_used{cluster="us", instance="a", quota="gpus"}', values: '20x20'}
    alert_rule_test:
      - {alertname: TidemarkQuotaNearlyFull, eval_time: 14m, exp_alerts: []}
      - {alertname: TidemarkQuotaExceeded, eval_time: 14m, exp_alerts: []}
      - alertname: TidemarkQuotaNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {cluster: eu, namespace: etl, quota: pods, severity: info}
            exp_annotations:
              summary: A quota is nearly used up.
              description: "Quota etl/pods in eu is 90% full."
              runbook_url: docs/runbook.md#tidemarkquotanearlyfull
          - exp_labels: {cluster: eu, quota: gpus, severity: info}
            exp_annotations:
              summary: A quota is nearly used up.
              description: "Quota gpus in eu is 100% full."
              runbook_url: docs/runbook.md#tidemarkquotanearlyfull
      - alertname: TidemarkQuotaExceeded
        eval_time: 16m
        exp_alerts:
          - exp_labels: {cluster: us, quota: gpus, severity: warning}
            exp_annotations:
              summary: A quota's usage is above its limit.
              description: "Quota gpus in us is over its limit by 4."
              runbook_url: docs/runbook.md#tidemarkquotaexceeded

  - name: Each group is held to its own limit, and readiness is the whole quota's
    input_series:
      - {series: 'tidemark_quota_limit{instance="a", quota="gpus", group="web"}', values: '8x20'}
      - {series: 'tidemark_quota_used{instance="a", quota="gpus", group="web"}', values: '8x20'}
      - {series: 'tidemark_quota_limit{instance="a", quota="gpus", group="research"}', values: '32x20'}
      - {series: 'tidemark_quota_used{instance="a", quota="gpus", group="research"}', values: '20x20'}
      - {series: 'tidemark_quota_ready{instance="a", quota="gpus"}', values: '0x20'}
    alert_rule_test:
      - {alertname: TidemarkQuotaExceeded, eval_time: 16m, exp_alerts: []}
      - alertname: TidemarkQuotaNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {quota: gpus, group: web, severity: info}
            exp_annotations:
              summary: A quota is nearly used up.
              description: "Quota gpus (group web) is 100% full."
              runbook_url: docs/runbook.md#tidemarkquotanearlyfull
      - alertname: TidemarkQuotaNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {quota: gpus, severity: warning}
            exp_annotations:
              summary: A quota is not counted, or not enforced.
              description: "Quota gpus is not ready."
              runbook_url: docs/runbook.md#tidemarkquotanotready

  - name: A limit of 0 is never nearly full, and is exceeded only by some usage
    input_series:
      - {series: 'tidemark_quota_limit{instance="a", namespace="etl", quota="balancers"}', values: '0x20'}
      - {series: 'tidemark_quota_used{instance="a", namespace="etl", quota="balancers"}', values: '0x20'}
      - {series: 'tidemark_quota_limit{instance="a", namespace="web", quota="balancers"}', values: '0x20'}
      - {series: 'tidemark_quota_used{instance="a", namespace="web", quota="balancers"}', values: '2x20'}
    alert_rule_test:
      - {alertname: TidemarkQuotaNearlyFull, eval_time: 20m, exp_alerts: []}
      - alertname: TidemarkQuotaExceeded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: web, quota: balancers, severity: warning}
            exp_annotations:
              summary: A quota's usage is above its limit.
              description: "Quota web/balancers is over its limit by 2."
              runbook_url: docs/runbook.md#tidemarkquotaexceeded

  - name: One quota stays unready through a change of leader, and another is soon counted
    input_series:
      - {series: 'tidemark_quota_ready{cluster="eu", instance="a", quota="gpus"}', values: '0x4 stale'}
      - {series: 'tidemark_quota_ready{cluster="eu", instance="b", quota="gpus"}', values: '_x5 0x10'}
      - {series: 'tidemark_quota_ready{cluster="us", instance="a", quota="gpus"}', values: '0 0 1x13'}
    alert_rule_test:
      - {alertname: TidemarkQuotaNotReady, eval_time: 9m, exp_alerts: []}
      - alertname: TidemarkQuotaNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {cluster: eu, quota: gpus, severity: warning}
            exp_annotations:
              summary: A quota is not counted, or not enforced.
              description: "Quota gpus in eu is not ready."
              runbook_url: docs/runbook.md#tidemarkquotanotready

  - name: Reservations stay in a quota that only denies; another's are renewed by what its standby admits
    input_series:
      - {series: 'tidemark_quota_reservations{cluster="eu", instance="a", quota="gpus"}', values: '3x20'}
      - {series: 'tidemark_quota_reserved{cluster="eu", instance="a", quota="gpus"}', values: '6x20'}
      - {series: 'tidemark_quota_admissions_total{cluster="eu", instance="a", quota="gpus", result="allowed"}', values: '8x20'}
      - {series: 'tidemark_quota_admissions_total{cluster="eu", instance="b", quota="gpus", result="denied"}', values: '0+5x20'}
      - {series: 'tidemark_quota_reservations{cluster="us", instance="a", quota="gpus"}', values: '3x20'}
      - {series: 'tidemark_quota_admissions_total{cluster="us", instance="a", quota="gpus", result="allowed"}', values: '8x20'}
      - {series: 'tidemark_quota_admissions_total{cluster="us", instance="b", quota="gpus", result="allowed"}', values: '0+5x20'}
    alert_rule_test:
      - {alertname: TidemarkQuotaReservationsStuck, eval_time: 9m, exp_alerts: []}
      - alertname: TidemarkQuotaReservationsStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {cluster: eu, quota: gpus, severity: warning}
            exp_annotations:
              summary: A quota holds room for objects that never appeared.
              description: "Quota gpus in eu has reservations that neither settle nor expire."
              runbook_url: docs/runbook.md#tidemarkquotareservationsstuck

  - name: A grant stays, and a reservation expires
    input_series:
      - {series: 'tidemark_quota_reservations{instance="a", quota="gpus"}', values: '0x20'}
      - {series: 'tidemark_quota_reserved{instance="a", quota="gpus"}', values: '2x20'}
      - {series: 'tidemark_quota_reservations{instance="a", quota="pods"}', values: '1 1 1 0x17'}
      - {series: 'tidemark_quota_reserved{instance="a", quota="pods"}', values: '1 1 1 0x17'}
    alert_rule_test:
      - alertname: TidemarkQuotaReservationsStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {quota: gpus, severity: warning}
            exp_annotations:
              summary: A quota holds room for objects that never appeared.
              description: "Quota gpus has reservations that neither settle nor expire."
              runbook_url: docs/runbook.md#tidemarkquotareservationsstuck

  - name: Room stays reserved in one group while another is busy
    input_series:
      - {series: 'tidemark_quota_reservations{quota="gpus"}', values: '2x20'}
      - {series: 'tidemark_quota_admissions_total{quota="gpus", result="allowed"}', values: '0+5x20'}
      - {series: 'tidemark_quota_used{quota="gpus", group="ml"}', values: '3x20'}
      - {series: 'tidemark_quota_reserved{quota="gpus", group="ml"}', values: '1x20'}
      - {series: 'tidemark_quota_used{quota="gpus", group="web"}', values: '0+5x20'}
      - {series: 'tidemark_quota_reserved{quota="gpus", group="web"}', values: '1x20'}
    alert_rule_test:
      - alertname: TidemarkQuotaReservationsStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {quota: gpus, group: ml, severity: warning}
            exp_annotations:
              summary: A quota holds room for objects that never appeared.
              description: "Quota gpus (group ml) has reservations that neither settle nor expire."
              runbook_url: docs/runbook.md#tidemarkquotareservationsstuck

  - name: Stored values cannot be read
    input_series:
      - {series: 'tidemark_quota_unreadable_objects{cluster="eu", instance="a", namespace="etl", quota="storage"}', values: '2x20'}
      - {series: 'tidemark_quota_unreadable_objects{cluster="eu", instance="b", namespace="etl", quota="storage"}', values: '2x20'}
      - {series: 'tidemark_quota_unreadable_objects{cluster="us", instance="a", namespace="etl", quota="storage"}', values: '0x20'}
    alert_rule_test:
      - {alertname: TidemarkQuotaUnreadableObjects, eval_time: 14m, exp_alerts: []}
      - alertname: TidemarkQuotaUnreadableObjects
        eval_time: 16m
        exp_alerts:
          - exp_labels: {cluster: eu, namespace: etl, quota: storage, severity: info}
            exp_annotations:
              summary: A quota counts unreadable values as 0.
              description: "Quota etl/storage in eu has objects with an unreadable value: 2."
              runbook_url: docs/runbook.md#tidemarkquotaunreadableobjects

  - name: One replica of two is slow; other clusters are quick or idle
    input_series:
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="eu", instance="a", le="1"}', values: '0+100x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="eu", instance="a", le="2.5"}', values: '0+100x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="eu", instance="a", le="+Inf"}', values: '0+100x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="eu", instance="b", le="1"}', values: '0+90x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="eu", instance="b", le="2.5"}', values: '0+100x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="eu", instance="b", le="+Inf"}', values: '0+100x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="us", instance="a", le="1"}', values: '0+999x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="us", instance="a", le="2.5"}', values: '0+1000x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="us", instance="a", le="+Inf"}', values: '0+1000x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="idle", instance="a", le="1"}', values: '0x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="idle", instance="a", le="2.5"}', values: '0x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_bucket{cluster="idle", instance="a", le="+Inf"}', values: '0x20'}
    alert_rule_test:
      - {alertname: TidemarkAdmissionSlow, eval_time: 9m, exp_alerts: []}
      - alertname: TidemarkAdmissionSlow
        eval_time: 12m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: warning}
            exp_annotations:
              summary: Quotas slow requests down.
              description: "One review in a hundred in eu takes over a second."
              runbook_url: docs/runbook.md#tidemarkadmissionslow

  - name: One replica of two fails; other clusters deny or are idle
    input_series:
      - {series: 'tidemark_quota_admission_duration_seconds_count{cluster="eu", instance="a", result="allowed"}', values: '0+30x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_count{cluster="eu", instance="b", result="error"}', values: '0+10x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_count{cluster="us", instance="a", result="denied"}', values: '0+99x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_count{cluster="us", instance="a", result="error"}', values: '0+1x20'}
      - {series: 'tidemark_quota_admission_duration_seconds_count{cluster="idle", instance="a", result="error"}', values: '0x20'}
    alert_rule_test:
      - {alertname: TidemarkAdmissionFailing, eval_time: 9m, exp_alerts: []}
      - alertname: TidemarkAdmissionFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: critical}
            exp_annotations:
              summary: Requests under a quota cannot be decided.
              description: "25% of reviews in eu end in an error."
              runbook_url: docs/runbook.md#tidemarkadmissionfailing

  - name: One replica's certificate has six days left, until it is renewed
    input_series:
      - {series: 'tidemark_webhook_certificate_expiry_timestamp_seconds{cluster="eu", instance="a"}', values: '518400x19 7776000x5'}
      - {series: 'tidemark_webhook_certificate_expiry_timestamp_seconds{cluster="eu", instance="b"}', values: '7776000x25'}
      - {series: 'tidemark_webhook_certificate_expiry_timestamp_seconds{cluster="us", instance="a"}', values: '691200x25'}
    alert_rule_test:
      - {alertname: TidemarkCertificateExpiring, eval_time: 14m, exp_alerts: []}
      - alertname: TidemarkCertificateExpiring
        eval_time: 16m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: warning}
            exp_annotations:
              summary: The webhook's certificate has under a week left.
              description: "Once it expires in eu, what a Deny quota covers is refused."
              runbook_url: docs/runbook.md#tidemarkcertificateexpiring
      - {alertname: TidemarkCertificateExpiring, eval_time: 21m, exp_alerts: []}

  - name: One group is denied for an hour, on two replicas, and another quota denies once
    input_series:
      - {series: 'tidemark_quota_admissions_total{cluster="eu", instance="a", quota="gpus", group="ml", result="denied"}', values: '0+1x60 60x30'}
      - {series: 'tidemark_quota_admissions_total{cluster="eu", instance="b", quota="gpus", group="ml", result="denied"}', values: '0+2x60 120x30'}
      - {series: 'tidemark_quota_admissions_total{cluster="eu", instance="a", quota="gpus", result="allowed"}', values: '0+9x90'}
      - {series: 'tidemark_quota_admissions_total{cluster="eu", instance="a", namespace="a", quota="once", result="denied"}', values: '0x5 1x85'}
    alert_rule_test:
      - {alertname: TidemarkQuotaDenying, eval_time: 29m, exp_alerts: []}
      - alertname: TidemarkQuotaDenying
        eval_time: 40m
        exp_alerts:
          - exp_labels: {cluster: eu, quota: gpus, group: ml, severity: info}
            exp_annotations:
              summary: A quota keeps rejecting requests.
              description: "Quota gpus (group ml) in eu rejected about 60 requests in 20 minutes."
              runbook_url: docs/runbook.md#tidemarkquotadenying
      - {alertname: TidemarkQuotaDenying, eval_time: 82m, exp_alerts: []}

  - name: No replica can list the quotas, until one does
    input_series:
      - {series: 'tidemark_webhook_ready{cluster="eu", instance="a"}', values: '0x9 1x5'}
      - {series: 'tidemark_webhook_ready{cluster="eu", instance="b"}', values: '0x15'}
      - {series: 'tidemark_webhook_ready{cluster="down", instance="a"}', values: '0x15'}
      - {series: 'tidemark_cluster_up{cluster="down", instance="a"}', values: '0x15'}
    alert_rule_test:
      - {alertname: TidemarkWebhookNotReady, eval_time: 4m, exp_alerts: []}
      - alertname: TidemarkWebhookNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: critical}
            exp_annotations:
              summary: No replica is fit to review requests.
              description: "What a Deny quota covers in eu is rejected, or held to limits that may be out of date."
              runbook_url: docs/runbook.md#tidemarkwebhooknotready
      - {alertname: TidemarkWebhookNotReady, eval_time: 11m, exp_alerts: []}
