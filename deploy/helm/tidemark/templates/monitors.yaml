{{- /* Without honorLabels, a quota's `namespace` and a fleet's `cluster` would give way to the target's own. */}}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "tidemark.metadata" (list $ "" .labels) | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/instance
  selector:
    matchLabels:
      {{- include "tidemark.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: http, interval: {{ .interval }}, honorLabels: true}
{{- end }}
{{- end }}
{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "tidemark.metadata" (list $ "" .labels) | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/instance
  selector:
    matchLabels: {{- include "tidemark.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - {port: http, interval: {{ .interval }}, honorLabels: true}
{{- end }}
{{- end }}
