# A claim goes once nothing has referred to it for 30 days. Its data usually goes with it.
# Look at `tidemark plan`, then remove dryRun, which starts the clocks.
ttl:
  - name: unused-claims
    apiVersion: v1
    kind: PersistentVolumeClaim
    unused: true
    after: 30d
    notifyBefore: 7d
    dryRun: true
