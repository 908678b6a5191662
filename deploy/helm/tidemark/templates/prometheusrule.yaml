{{- $values := .Values.monitoring.prometheusRule }}
{{- if $values.enabled }}
{{- $alerts := .Files.Get "files/alerts.yaml" | replace "docs/runbook.md#" (print ($values.runbookURL | default "docs/runbook.md") "#") | fromYaml }}
{{- $unknown := $values.disabled }}
{{- range $group := $alerts.groups }}
  {{- $kept := list }}
  {{- range $group.rules }}
    {{- if not (has .alert $values.disabled) }}{{ $kept = append $kept . }}{{ end }}
    {{- $unknown = without $unknown .alert }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "monitoring.prometheusRule.disabled: there is no alert %s; docs/runbook.md has their names" (first .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tidemark.metadata" (list . "" $values.labels) | nindent 2 }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
