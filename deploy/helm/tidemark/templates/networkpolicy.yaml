{{- if .Values.networkPolicy.enabled }}
{{- $ingress := list }}
{{- /* A rule with no peers would let everyone in, so it is left out. */}}
{{- range $port, $peers := dict "http" .Values.networkPolicy.metricsFrom "webhook" .Values.networkPolicy.webhookFrom }}
  {{- if $peers }}{{ $ingress = append $ingress (dict "from" $peers "ports" (list (dict "port" $port))) }}{{ end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tidemark.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tidemark.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress: {{- toYaml $ingress | nindent 4 }}
{{- end }}
