{{- $delegates := false }}
{{- range (include "tidemark.config" . | fromYaml).ttl }}{{ if .delegate }}{{ $delegates = true }}{{ end }}{{ end }}
{{- if and .Values.rbac.create $delegates (not (include "tidemark.fleet" .)) }}
{{- $roles := dict "view" (list "get" "list" "watch") }}
{{- if .Values.rbac.tenantsWriteExpiryRules }}
  {{- $_ := set $roles "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
{{- end }}
{{- /* Kubernetes aggregates view into edit, and edit into admin. */}}
{{- range $role, $verbs := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tidemark.name" $ }}-expiryrules-{{ $role }}
  labels:
    {{- include "tidemark.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [tidemark.dev]
    resources: [expiryrules]
    verbs: [{{ join ", " $verbs }}]
{{- end }}
{{- end }}
