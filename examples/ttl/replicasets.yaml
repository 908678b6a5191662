# A Deployment's old ReplicaSets go a week after they were scaled down, apart from the last two.
# Those are for `kubectl rollout undo`. The current one never goes, even at 0 replicas.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: old-replicasets
    preset: replicaset
    after: 7d
    keepLast: {count: 2}
    dryRun: true
