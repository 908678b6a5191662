# Pods that no node has taken for a day go, and evicted ones after an hour.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: unschedulable-pods
    apiVersion: v1
    kind: Pod
    when: object.?status.phase.orValue("") == "Pending"
    skipControlled: true # A controller would only make another.
    since: {conditions: [PodScheduled=False]}
    after: 1d
    dryRun: true
  - name: evicted-pods
    preset: pod
    when: object.?status.reason.orValue("") == "Evicted"
    after: 1h
    dryRun: true
