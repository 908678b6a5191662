# No rule has `after`, so only objects that carry tidemark.dev/ttl or tidemark.dev/expires go.
ttl:
  - {name: jobs, preset: job}
  - {name: pods, apiVersion: v1, kind: Pod, skipControlled: true}
  - {name: deployments, apiVersion: apps/v1, kind: Deployment, skipControlled: true}
  - {name: statefulsets, apiVersion: apps/v1, kind: StatefulSet, skipControlled: true}
  - {name: services, apiVersion: v1, kind: Service, skipControlled: true}
  - {name: configmaps, apiVersion: v1, kind: ConfigMap, skipControlled: true}
# Watches etcd's size. With `limit`, such as {limit: 8Gi}, it also forecasts when etcd is full.
storage: {}
