{{- if include "tidemark.quotas" . }}
apiVersion: v1
kind: Service
metadata: {{- include "tidemark.metadata" (list . "-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "tidemark.selector" . | nindent 4 }}
    app.kubernetes.io/component: controller
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{- end }}
{{- if include "tidemark.localQuotas" . }}
---
# The daemon fills this in and never creates it, so uninstalling removes it for good.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "tidemark.name" . }}
  labels: {{- include "tidemark.labels" . | nindent 4 }}
{{- end }}
