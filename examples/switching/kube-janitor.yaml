# The kube-janitor rules file in docs/recipes.md, converted. test/kube-janitor.yaml says what it does.
# Look at `tidemark plan`, then remove dryRun.
compat: [kube-janitor]
ttl:
  - name: pull-requests
    apiVersion: apps/v1
    kind: Deployment
    when: object.metadata.name.startsWith("pr-")
    after: 8h
    dryRun: true
  - name: no-team
    apiVersion: apps/v1
    kind: Deployment
    selector: "!team"
    matchAll: true # A selector that only excludes must say so.
    after: 4d
    dryRun: true
  - name: unused-claims
    apiVersion: v1
    kind: PersistentVolumeClaim
    unused: true
    after: 7d
    dryRun: true
  - name: everything
    kind: "*"
    namespaces: ["*"]
    excludeKinds: [Event, ControllerRevision, Endpoints]
    dryRun: true
  - name: namespaces # "*" leaves them to a rule that names them.
    apiVersion: v1
    kind: Namespace
    dryRun: true
