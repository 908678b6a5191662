# tidemark plan --config.file=../kyverno.yaml --objects objects.yaml --at 2026-03-03 --expect kyverno.yaml
- {kind: Deployment, namespace: shop, name: idle, state: scheduled, deadline: 2026-03-03T02:00:00Z}
- {kind: Deployment, namespace: shop, name: web, state: none}
- {kind: Deployment, namespace: shop, name: standby, state: none}
- {kind: Deployment, namespace: shared, name: idle, state: none}
