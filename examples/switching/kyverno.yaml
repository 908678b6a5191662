# The Kyverno cleanup policy in docs/recipes.md, converted. test/kyverno.yaml says what it does.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: scaled-down
    apiVersion: apps/v1
    kind: Deployment
    selector: env=dev
    excludeNamespaces: [shared]
    when: object.spec.replicas == 0
    since: creation
    after: 0s
    window: {hours: "02:00-03:00"}
    dryRun: true
