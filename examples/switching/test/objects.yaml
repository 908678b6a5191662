# Objects on which to test the converted rules.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: pr-7, creationTimestamp: 2026-03-01T00:00:00Z}
spec: {replicas: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: pr-8, creationTimestamp: 2026-03-01T00:00:00Z, annotations: {janitor/ttl: forever}}
spec: {replicas: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: stray, creationTimestamp: 2026-03-01T00:00:00Z}
spec: {replicas: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: web, creationTimestamp: 2026-03-01T00:00:00Z, labels: {team: a, env: dev}}
spec: {replicas: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: trial, creationTimestamp: 2026-03-01T00:00:00Z, labels: {team: a}, annotations: {janitor/ttl: 1d}}
spec: {replicas: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: idle, creationTimestamp: 2026-03-01T00:00:00Z, labels: {team: a, env: dev}}
spec: {replicas: 0}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: standby, creationTimestamp: 2026-03-01T00:00:00Z, labels: {team: a, env: prod}}
spec: {replicas: 0}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shared, name: idle, creationTimestamp: 2026-03-01T00:00:00Z, labels: {team: a, env: dev}}
spec: {replicas: 0}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kube-system, name: dns, creationTimestamp: 2026-03-01T00:00:00Z}
spec: {replicas: 1}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: shop, name: spare, creationTimestamp: 2026-01-01T00:00:00Z}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: shop, name: data, creationTimestamp: 2026-01-01T00:00:00Z}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: db}
spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: demo, creationTimestamp: 2026-01-01T00:00:00Z, annotations: {janitor/expires: "2026-04-01"}}
