# Objects on which to test ../jobs.yaml.
apiVersion: batch/v1
kind: Job
metadata: {namespace: etl, name: extract}
status: {conditions: [{type: Complete, status: "True", lastTransitionTime: 2026-03-01T00:00:00Z}]}
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: etl, name: load}
status: {conditions: [{type: Failed, status: "True", lastTransitionTime: 2026-03-01T00:00:00Z}]}
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: etl, name: running}
