# A generated ConfigMap goes a week after the last Pod, workload or old revision that referred to it.
# Look at `tidemark plan`, then remove dryRun, which starts the clocks.
ttl:
  - name: hashed-configmaps
    apiVersion: v1
    kind: ConfigMap
    selector: generated=true
    unused: true
    after: 7d
    dryRun: true
