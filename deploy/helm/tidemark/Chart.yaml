apiVersion: v2
name: tidemark
description: Deletes what has expired, refuses what is over budget, and removes outside data whose owner is gone.
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
keywords: [ttl, cleanup, quota, prometheus]
