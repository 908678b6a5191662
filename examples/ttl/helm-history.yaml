# Each Helm release keeps its current revision and the last five that were superseded.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: helm-history
    preset: helm-release
    after: 0s
    keepLast: {count: 5}
    dryRun: true
