# Each Helm release keeps its current revision and the last five that were superseded.
# Failed and pending revisions stay. Tidemark reads only the Secrets' metadata, but the right that it needs covers
# every Secret. If you control every `helm upgrade`, its --history-max does the same without that right.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: helm-history
    preset: helm-release
    after: 0s
    keepLast: {count: 5}
    dryRun: true
