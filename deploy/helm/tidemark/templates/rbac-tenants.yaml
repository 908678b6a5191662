{{- if and .Values.rbac.create (include "tidemark.localQuotas" .) }}
{{- if .Values.rbac.tenantsReadQuotas }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tidemark.name" . }}-view
  labels:
    {{- include "tidemark.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [tidemark.dev]
    resources: [customquotas]
    verbs: [get, list, watch]
{{- end }}
{{- range $quota, $subjects := .Values.rbac.globalQuotaReaders }}
{{- $name := printf "%s-view-%s" (include "tidemark.name" $) $quota }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "tidemark.labels" $ | nindent 4 }}
rules:
  - apiGroups: [tidemark.dev]
    resources: [globalcustomquotas]
    resourceNames: [{{ quote $quota }}]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "tidemark.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{- toYaml $subjects | nindent 2 }}
{{- end }}
{{- end }}
