# A claim goes once nothing has referred to it for 30 days. Its data usually goes with it.
# The claims of a StatefulSet stay for as long as it exists, even at 0 replicas. So does a claim that a custom
# resource names, such as a stopped database.
# Look at `tidemark plan`, then remove dryRun, which starts the clocks.
ttl:
  - name: unused-claims
    apiVersion: v1
    kind: PersistentVolumeClaim
    unused: true
    after: 30d
    notifyBefore: 7d
    dryRun: true
