# Finished Jobs are kept for a week, or for half an hour when a quota needs their room.
# Apply quota.yaml beside it. Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: jobs
    preset: job
    after: 7d
    reclaim: {after: 30m, above: 90, until: 75}
    dryRun: true
