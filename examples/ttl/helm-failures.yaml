# Each Helm release keeps its last three failed revisions.
# Helm never supersedes them, so helm-history.yaml leaves them alone.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: helm-failures
    apiVersion: v1
    kind: Secret
    selector: "owner=helm,status=failed"
    after: 0s
    keepLast: {count: 3, groupBy: {label: name}}
    dryRun: true
