# What quotas need besides rbac.yaml. Apply it in the same workspace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tidemark-quotas}
rules:
  - {apiGroups: [tidemark.dev], resources: [customquotas, globalcustomquotas], verbs: [list, watch]}
  - {apiGroups: [tidemark.dev], resources: [customquotas/status, globalcustomquotas/status], verbs: [update]}
  - {apiGroups: [tidemark.dev], resources: [quantityledgers], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [create]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [tidemark], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tidemark-quotas}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidemark-quotas}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: tidemark}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: tidemark-system, name: tidemark-certificates}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [tidemark-webhook], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: tidemark-system, name: tidemark-certificates}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidemark-certificates}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: tidemark}]
