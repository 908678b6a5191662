# Finished Jobs go after a day, and failed ones after a week. A CronJob deletes its own Jobs sooner, all but
# the last failed one and the last three successful ones, unless you raise its history limits.
# A Job's own ttlSecondsAfterFinished also still applies. The first rule that matches decides, so the narrower one is first.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: failed-jobs
    preset: job
    outcome: failed
    after: 7d
    dryRun: true
  - name: jobs
    preset: job
    after: 1d
    dryRun: true
