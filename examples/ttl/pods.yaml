# Pods that no node has taken for a day go, and evicted ones after an hour.
# Put these rules before any rule for all finished Pods. A Pod that is stuck in Terminating waits for its node
# or a finalizer: `tidemark scan` lists those, and no rule removes them.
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
