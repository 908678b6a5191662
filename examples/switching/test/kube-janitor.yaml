# tidemark plan --config.file=../kube-janitor.yaml --objects objects.yaml --at 2026-03-03 --expect kube-janitor.yaml
- {kind: Deployment, namespace: shop, name: pr-7, state: due, rule: pull-requests, deadline: 2026-03-01T08:00:00Z}
- {kind: Deployment, namespace: shop, name: pr-8, state: none}
- {kind: Deployment, namespace: shop, name: stray, state: scheduled, rule: no-team, deadline: 2026-03-05}
- {kind: Deployment, namespace: shop, name: web, state: none}
- {kind: Deployment, namespace: shop, name: trial, state: due, rule: everything, deadline: 2026-03-02}
- {kind: Deployment, namespace: kube-system, name: dns, state: none}
- {kind: PersistentVolumeClaim, namespace: shop, name: spare, state: waiting, rule: unused-claims}
- {kind: PersistentVolumeClaim, namespace: shop, name: data, state: none}
- {kind: Namespace, name: demo, state: scheduled, rule: namespaces, deadline: 2026-04-01}
