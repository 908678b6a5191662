# A generated ConfigMap goes a week after the last Pod, workload or old revision that referred to it.
# So `kubectl rollout undo` still finds its ConfigMap. Add the label with generatorOptions in kustomization.yaml.
# The selector leaves alone the ConfigMaps that a program reads through the API, such as Grafana's dashboards.
# Look at `tidemark plan`, then remove dryRun, which starts the clocks.
ttl:
  - name: hashed-configmaps
    apiVersion: v1
    kind: ConfigMap
    selector: generated=true
    unused: true
    after: 7d
    dryRun: true
