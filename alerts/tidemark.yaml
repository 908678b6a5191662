# Scrape Tidemark with honor_labels. docs/runbook.md has a section for each alert.
groups:
  - name: tidemark-daemon
    rules:
      # The first part keeps another cluster, or a DaemonSet, from hiding a Deployment that has gone.
      - alert: TidemarkAbsent
        expr: |
          max by (cluster, namespace, job) (max_over_time(tidemark_leader[1d]))
          unless max by (cluster, namespace, job) (tidemark_leader)
          or on () absent(tidemark_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Tidemark is being scraped.
          description: "Nothing expires{{ with $labels.cluster }} in {{ . }}{{ end }}, and what a Deny quota covers may be refused."
          runbook_url: docs/runbook.md#tidemarkabsent

      - alert: TidemarkNoLeader
        expr: max by (cluster, namespace, job) (tidemark_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Tidemark leads.
          description: "Quotas{{ with $labels.cluster }} in {{ . }}{{ end }} free no room and, unless etcd is full, nothing expires."
          runbook_url: docs/runbook.md#tidemarknoleader

      - alert: TidemarkConfigReloadFailed
        expr: min by (cluster, namespace, job) (tidemark_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Tidemark refused its new config.
          description: "An older config is in force{{ with $labels.cluster }} in {{ . }}{{ end }}, and a replica that restarts will not come up."
          runbook_url: docs/runbook.md#tidemarkconfigreloadfailed

      - alert: TidemarkClockSkew
        expr: max by (cluster, instance) (abs(tidemark_clock_skew_seconds)) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tidemark's clock differs from the API server's.
          description: "{{ $labels.instance }} is {{ $value | humanizeDuration }} off the API server{{ with $labels.cluster }} in {{ . }}{{ end }}."
          runbook_url: docs/runbook.md#tidemarkclockskew

      - alert: TidemarkNotificationsFailing
        expr: sum by (cluster, namespace, job, result) (increase(tidemark_notifications_total{result!="sent"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Warnings of deletions are not reaching Alertmanager.
          description: "Alerts{{ with $labels.cluster }} in {{ . }}{{ end }} count as {{ $labels.result }}, and their objects will be deleted all the same."
          runbook_url: docs/runbook.md#tidemarknotificationsfailing

      - alert: TidemarkDeletionsUnrecorded
        expr: sum by (cluster) (increase(tidemark_undo_unrecorded_total[1h])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Objects are deleted without undo.
          description: "Some deletions{{ with $labels.cluster }} in {{ . }}{{ end }} have no record in the bin, and cannot be taken back."
          runbook_url: docs/runbook.md#tidemarkdeletionsunrecorded

      - alert: TidemarkClusterDown
        expr: max by (cluster) (tidemark_cluster_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Tidemark cannot reach a cluster.
          description: "The API server{{ with $labels.cluster }} in {{ . }}{{ end }} does not answer, or refuses the credentials."
          runbook_url: docs/runbook.md#tidemarkclusterdown

      - alert: TidemarkFleetIncomplete
        expr: max by (cluster, namespace, job) (tidemark_fleet_problems) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A cluster may be missing from Tidemark's fleet.
          description: "Kubeconfigs or kcp endpoints that cannot be used: {{ $value }}."
          runbook_url: docs/runbook.md#tidemarkfleetincomplete

      - alert: TidemarkStateUnavailable
        expr: min by (cluster, namespace, job) (tidemark_state_available) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tidemark cannot use its state.
          description: "Either no pause reaches it{{ with $labels.cluster }} in {{ . }}{{ end }}, or it deletes nothing."
          runbook_url: docs/runbook.md#tidemarkstateunavailable

      - alert: TidemarkPaused
        expr: max by (cluster, namespace, job) (tidemark_paused) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Deletion has been paused for hours.
          description: "What is due{{ with $labels.cluster }} in {{ . }}{{ end }} stays until someone runs tidemark resume."
          runbook_url: docs/runbook.md#tidemarkpaused

  # A cluster that is down has one alert, and so has a halted or paused rule: those that would follow from it leave it out.
  - name: tidemark-rules
    rules:
      - alert: TidemarkRuleNotReady
        expr: |
          min by (cluster, rule) (tidemark_rule_ready) == 0
          unless on (cluster, rule) tidemark_external_halted == 1
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A rule cannot do its work.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} is not ready."
          runbook_url: docs/runbook.md#tidemarkrulenotready

      - alert: TidemarkRuleHalted
        expr: max by (cluster, rule) (tidemark_ttl_halted or tidemark_sweep_halted) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A new config made many objects overdue at once.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} deletes nothing until someone decides."
          runbook_url: docs/runbook.md#tidemarkrulehalted

      # Dry run is matched for each process, so that a trial does not hide the live rule of the same name.
      - alert: TidemarkDeletionsOverdue
        expr: |
          sum by (cluster, rule) (
            tidemark_ttl_overdue_objects
            unless ignoring (kind) tidemark_ttl_dry_run == 1
            unless ignoring (kind) tidemark_ttl_halted == 1
            unless ignoring (kind) tidemark_rule_paused == 1
          ) > 0
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Expired objects are not being deleted.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} has objects past their deadline: {{ $value }}."
          runbook_url: docs/runbook.md#tidemarkdeletionsoverdue

      - alert: TidemarkDeletionsFailing
        expr: |
          sum by (cluster, rule) (increase(tidemark_errors_total{reason=~"delete|patch"}[10m])) > 0
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Deletions keep failing.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} has its deletions refused or lost."
          runbook_url: docs/runbook.md#tidemarkdeletionsfailing

      - alert: TidemarkEventsLost
        expr: |
          sum by (cluster, rule) (increase(tidemark_errors_total{reason="event"}[10m])) > 0
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A rule's Events are not being stored.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} loses Events, so objects may go without a warning."
          runbook_url: docs/runbook.md#tidemarkeventslost

      - alert: TidemarkObjectsStuckTerminating
        expr: sum by (cluster, rule, kind) (tidemark_ttl_terminating_objects) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Deleted objects do not go away.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} has {{ $labels.kind }} objects that are still terminating: {{ $value }}."
          runbook_url: docs/runbook.md#tidemarkobjectsstuckterminating

      # For a moment between two of its objects, a loop has none that waits.
      - alert: TidemarkObjectsRecreated
        expr: sum by (cluster, rule, kind) (max_over_time(tidemark_ttl_recreated_objects[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Deleted objects keep coming back.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} deletes {{ $labels.kind }} objects that something creates again, already expired."
          runbook_url: docs/runbook.md#tidemarkobjectsrecreated

      - alert: TidemarkInvalidTTL
        expr: sum by (cluster, rule) ({__name__=~"tidemark_(ttl|sweep)_invalid_objects"}) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Objects are kept because their time cannot be read.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} keeps objects with an unreadable value: {{ $value }}."
          runbook_url: docs/runbook.md#tidemarkinvalidttl

      - alert: TidemarkSweepFailing
        expr: |
          max by (cluster, rule) (
            sum by (cluster, job, rule) (increase(tidemark_sweep_rounds_total{result="failure"}[1h])) > 0
            unless sum by (cluster, job, rule) (increase(tidemark_sweep_rounds_total{result="success"}[1h])) > 0
          )
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A sweep keeps failing.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} has had only failed rounds in the last hour."
          runbook_url: docs/runbook.md#tidemarksweepfailing

      - alert: TidemarkExternalHalted
        expr: max by (cluster, rule) (tidemark_external_halted) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The clean-up of outside data has stopped itself.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} deletes nothing until someone decides."
          runbook_url: docs/runbook.md#tidemarkexternalhalted

      # Rounds are compared for each process, so that healthy nodes do not hide a broken one.
      - alert: TidemarkExternalFailing
        expr: |
          max by (cluster, rule) (
            tidemark_external_failing_items > 0
            or increase(tidemark_external_rounds_total{result="failure"}[20m]) > 0
            unless ignoring (result) increase(tidemark_external_rounds_total{result="success"}[20m]) > 0
          )
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Outside data cannot be listed or deleted.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} has items or rounds that keep failing."
          runbook_url: docs/runbook.md#tidemarkexternalfailing

      - alert: TidemarkExternalItemsHeld
        expr: sum by (cluster, rule) (tidemark_external_held_items) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Outside data belongs to an earlier owner of the same name.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} keeps items whose owner has another UID: {{ $value }}."
          runbook_url: docs/runbook.md#tidemarkexternalitemsheld

  # This reads a week of samples, so it runs less often. A rule under a day old has no usual rate yet.
  - name: tidemark-trends
    interval: 2m
    rules:
      - alert: TidemarkDeletionsSurge
        expr: |
          sum by (cluster, rule) (
            increase(tidemark_ttl_deleted_objects_total[1h])
            or increase(tidemark_sweep_deleted_objects_total[1h])
            or increase(tidemark_external_deleted_total[1h])
          ) > 100
          > 5 * max_over_time(sum by (cluster, rule) (
            increase(tidemark_ttl_deleted_objects_total[1h])
            or increase(tidemark_sweep_deleted_objects_total[1h])
            or increase(tidemark_external_deleted_total[1h])
          )[7d:15m] offset 1h)
          and on (cluster, rule) last_over_time(tidemark_rule_ready[1h] offset 1d)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A rule deletes far more than usual.
          description: "Rule {{ $labels.rule }}{{ with $labels.cluster }} in {{ . }}{{ end }} deleted over five times as much in the last hour as in any hour of the week before."
          runbook_url: docs/runbook.md#tidemarkdeletionssurge

  - name: tidemark-quotas
    rules:
      # A limit of 0 forbids a thing, and is not full.
      - alert: TidemarkQuotaNearlyFull
        expr: max by (cluster, namespace, quota, group) (tidemark_quota_used / (tidemark_quota_limit > 0)) >= 0.9 <= 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A quota is nearly used up.
          description: "Quota {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.quota }}{{ with $labels.group }} (group {{ . }}){{ end }}{{ with $labels.cluster }} in {{ . }}{{ end }} is {{ $value | humanizePercentage }} full."
          runbook_url: docs/runbook.md#tidemarkquotanearlyfull

      - alert: TidemarkQuotaExceeded
        expr: max by (cluster, namespace, quota, group) (tidemark_quota_used - tidemark_quota_limit) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A quota's usage is above its limit.
          description: "Quota {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.quota }}{{ with $labels.group }} (group {{ . }}){{ end }}{{ with $labels.cluster }} in {{ . }}{{ end }} is over its limit by {{ $value | humanize }}."
          runbook_url: docs/runbook.md#tidemarkquotaexceeded

      # One denial is a quota at work. The window spans the 1,000 s for which Kubernetes' controllers back off.
      - alert: TidemarkQuotaDenying
        expr: sum by (cluster, namespace, quota, group) (increase(tidemark_quota_admissions_total{result="denied"}[20m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A quota keeps rejecting requests.
          description: "Quota {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.quota }}{{ with $labels.group }} (group {{ . }}){{ end }}{{ with $labels.cluster }} in {{ . }}{{ end }} rejected about {{ $value | printf \"%.0f\" }} requests in 20 minutes."
          runbook_url: docs/runbook.md#tidemarkquotadenying

      - alert: TidemarkQuotaNotReady
        expr: |
          max by (cluster, namespace, quota) (tidemark_quota_ready) == 0
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A quota is not counted, or not enforced.
          description: "Quota {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.quota }}{{ with $labels.cluster }} in {{ . }}{{ end }} is not ready."
          runbook_url: docs/runbook.md#tidemarkquotanotready

      # A busy quota always has some, so only those that outlast its admissions count. A group is busy if its figures move.
      - alert: TidemarkQuotaReservationsStuck
        expr: |
          max by (cluster, namespace, quota, group) (tidemark_quota_reservations > 0 or tidemark_quota_reserved > 0)
          unless sum by (cluster, namespace, quota, group) (increase(tidemark_quota_admissions_total{result=~"allowed|exceeded"}[5m])) > 0
          unless max by (cluster, namespace, quota, group) (changes(tidemark_quota_used{group!=""}[5m]) + changes(tidemark_quota_reserved[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A quota holds room for objects that never appeared.
          description: "Quota {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.quota }}{{ with $labels.group }} (group {{ . }}){{ end }}{{ with $labels.cluster }} in {{ . }}{{ end }} has reservations that neither settle nor expire."
          runbook_url: docs/runbook.md#tidemarkquotareservationsstuck

      - alert: TidemarkQuotaUnreadableObjects
        expr: max by (cluster, namespace, quota, group) (tidemark_quota_unreadable_objects) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A quota counts unreadable values as 0.
          description: "Quota {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.quota }}{{ with $labels.group }} (group {{ . }}){{ end }}{{ with $labels.cluster }} in {{ . }}{{ end }} has objects with an unreadable value: {{ $value }}."
          runbook_url: docs/runbook.md#tidemarkquotaunreadableobjects

      - alert: TidemarkAdmissionSlow
        expr: histogram_quantile(0.99, sum by (cluster, le) (rate(tidemark_quota_admission_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Quotas slow requests down.
          description: "One review in a hundred{{ with $labels.cluster }} in {{ . }}{{ end }} takes over a second."
          runbook_url: docs/runbook.md#tidemarkadmissionslow

      - alert: TidemarkAdmissionFailing
        expr: |
          sum by (cluster) (rate(tidemark_quota_admission_duration_seconds_count{result="error"}[5m]))
          / sum by (cluster) (rate(tidemark_quota_admission_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Requests under a quota cannot be decided.
          description: "{{ $value | humanizePercentage }} of reviews{{ with $labels.cluster }} in {{ . }}{{ end }} end in an error."
          runbook_url: docs/runbook.md#tidemarkadmissionfailing

      - alert: TidemarkWebhookNotReady
        expr: |
          max by (cluster, namespace, job) (tidemark_webhook_ready) == 0
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is fit to review requests.
          description: "What a Deny quota covers{{ with $labels.cluster }} in {{ . }}{{ end }} is rejected, or held to limits that may be out of date."
          runbook_url: docs/runbook.md#tidemarkwebhooknotready

      - alert: TidemarkCertificateExpiring
        expr: min by (cluster, namespace, job) (tidemark_webhook_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook's certificate has under a week left.
          description: "Once it expires{{ with $labels.cluster }} in {{ . }}{{ end }}, what a Deny quota covers is refused."
          runbook_url: docs/runbook.md#tidemarkcertificateexpiring

  - name: tidemark-storage
    rules:
      - alert: TidemarkStorageNearlyFull
        expr: max by (cluster) (tidemark_storage_size_bytes / tidemark_storage_limit_bytes) >= 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: etcd is near its limit.
          description: "etcd{{ with $labels.cluster }} in {{ . }}{{ end }} holds {{ $value | humanizePercentage }} of its limit."
          runbook_url: docs/runbook.md#tidemarkstoragenearlyfull

      - alert: TidemarkStorageFilling
        expr: min by (cluster) (tidemark_storage_full_timestamp_seconds) - time() < 3600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: etcd will be full within an hour.
          description: "At its present growth, etcd{{ with $labels.cluster }} in {{ . }}{{ end }} soon refuses every write."
          runbook_url: docs/runbook.md#tidemarkstoragefilling

      - alert: TidemarkStorageRunaway
        expr: max by (cluster, user, resource, namespace) (tidemark_storage_runaway) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: One writer fills etcd.
          description: "{{ $labels.user }} fills etcd{{ with $labels.cluster }} in {{ . }}{{ end }} with {{ $labels.resource }}{{ with $labels.namespace }} in the namespace {{ . }}{{ end }}."
          runbook_url: docs/runbook.md#tidemarkstoragerunaway

      - alert: TidemarkStorageUnknown
        expr: |
          max by (cluster) (tidemark_storage_readable) == 0 and on (cluster) tidemark_storage_limit_bytes
          unless on (cluster) max by (cluster) (tidemark_cluster_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The size of etcd is not known.
          description: "Nothing forecasts or stops the growth of etcd{{ with $labels.cluster }} in {{ . }}{{ end }}."
          runbook_url: docs/runbook.md#tidemarkstorageunknown
