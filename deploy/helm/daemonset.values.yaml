# The values behind deploy/daemonset.yaml.
deployment: {enabled: false}
daemonSet: {enabled: true}
config: |
  # Both rules only log. Without dryRun the first needs the verb delete on Pods,
  # and the second needs its mount to be writable.
  ttl:
    - {name: finished-pods, runOn: node, preset: pod, after: 1h, dryRun: true}
  externals:
    - name: scratch
      runOn: node
      owner: {apiVersion: v1, kind: PersistentVolumeClaim}
      directory: {root: /var/lib/scratch, layout: "{namespace}/{name}"}
      dryRun: true
