apiVersion: v1
kind: Service
metadata: {{- include "tidemark.metadata" (list . "-metrics" (dict "app.kubernetes.io/component" "metrics")) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tidemark.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9890, targetPort: http}
