apiVersion: v1
kind: PersistentVolume
metadata:
  name: disk
  labels: {tidemark.dev/retained: "true"}
  annotations:
    tidemark.dev/retained: '{"version":1,"claim":"old","rule":"r","policy":"Delete","at":"2026-12-25T09:00:00Z","until":"2026-12-29T09:00:00Z"}'
spec:
  capacity: {storage: 5Gi}
  persistentVolumeReclaimPolicy: Retain
  claimRef: {namespace: app, name: data, uid: old}
status: {phase: Released}
