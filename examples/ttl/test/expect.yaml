# tidemark plan --config.file=../jobs.yaml --objects objects.yaml --at 2026-03-03 --expect expect.yaml
- {kind: Job, namespace: etl, name: extract, state: due}
- {kind: Job, namespace: etl, name: load, state: scheduled, rule: failed-jobs, deadline: 2026-03-08}
- {kind: Job, namespace: etl, name: running, state: none}
