{{- if and (include "tidemark.quotas" .) .Values.quotas.certManager.enabled }}
{{- $name := include "tidemark.name" . }}
{{- $host := printf "%s-webhook.%s.svc" $name .Release.Namespace }}
{{- with .Values.quotas.url }}{{ $host = (urlParse .).hostname }}{{ end }}
{{- if not .Values.quotas.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "tidemark.metadata" (list . "") | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "tidemark.metadata" (list . "") | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  {{ regexMatch "^[0-9.]+$|:" $host | ternary "ipAddresses" "dnsNames" }}: [{{ quote $host }}]
  subject: {organizations: [tidemark]}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {{- .Values.quotas.certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toYaml | nindent 4 }}
{{- end }}
