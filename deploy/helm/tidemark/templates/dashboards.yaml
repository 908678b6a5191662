{{- $values := .Values.monitoring.dashboards }}
{{- if $values.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tidemark.metadata" (list $ (print "-dashboard-" (base $path | trimSuffix ".json")) $values.labels) | nindent 2 }}
  {{- with $values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  tidemark-{{ base $path }}: | {{- $.Files.Get $path | trim | nindent 4 }}
{{- end }}
{{- end }}
