# Honours what is already written on objects for another tool. Keep only the tools that you ran.
# Remove `namespaces: ["*"]` only if your tool covered cluster-scoped kinds: a key that has been ignored there
# for years would start to delete.
# Look at `tidemark plan`, then remove dryRun.
compat: [kube-janitor, k8s-ttl-controller, kyverno]
ttl:
  - name: everything
    kind: "*"
    namespaces: ["*"] # Only namespaced kinds, as with kube-janitor. The other two tools cover all: remove it for them.
    excludeKinds: [Event, ControllerRevision, Endpoints] # Endpoints inherit their Service's labels.
    dryRun: true
  - name: namespaces # "*" leaves them to a rule that names them.
    apiVersion: v1
    kind: Namespace
    dryRun: true
