# A preview environment goes three days after its last deploy or renewal, and may ask for up to 14.
# A new Pod template or `kubectl rollout restart` starts the three days again, and needs no right to the Namespace.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: previews
    apiVersion: v1
    kind: Namespace
    selector: env=preview
    since: {activity: [ReplicaSet, ControllerRevision]}
    after: 3d
    maxAfter: 14d
    notifyBefore: 1d
    dryRun: true
