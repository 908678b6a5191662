{{- /* A running Pod keeps the last good config, so without this a bad one would show only at the next restart. */}}
{{- if and (not (kindIs "invalid" .Values.config)) .Values.checkConfig }}
{{- $name := print (include "tidemark.name" .) "-check" }}
{{- $values := .Values.deployment.enabled | ternary .Values.deployment .Values.daemonSet }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}

{{- /* Rules about other Pods are meant for the replicas, and could leave this Pod no node. */}}
{{- $placement := set (pick $values "nodeSelector" "tolerations") "affinity" (pick ($values.affinity | default dict) "nodeAffinity") }}
{{- /* It needs no root, but would not start if the values named user 0 beside runAsNonRoot. */}}
{{- $asRoot := list (toString ($values.podSecurityContext).runAsUser) (toString ($values.securityContext).runAsUser) | has "0" }}
{{- $security := include "tidemark.securityContexts" (dict "values" $values "asRoot" $asRoot) | fromYaml }}
{{- /* A hook runs before the release's objects are made, so only a class that is in use is known to exist. */}}
{{- $class := $values.priorityClassName | default (include "tidemark.priorityClass" .) }}
{{- $workload := .Values.deployment.enabled | ternary (list "Deployment" "") (list "DaemonSet" "-node") }}
{{- $installed := lookup "apps/v1" (first $workload) .Release.Namespace (print (include "tidemark.name" .) (last $workload)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "-1") $hook | toYaml | nindent 4 }}
data: {{- dict "tidemark.yaml" (include "tidemark.config" .) | toYaml | nindent 2 }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  {{- /* A mesh's sidecar would keep the Pod from ending. */}}
  labels: {{- merge (dict "sidecar.istio.io/inject" "false") ($values.podLabels | default dict) | toYaml | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook-output-log-policy" "hook-failed" "linkerd.io/inject" "disabled") $hook | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {{- toYaml $security.pod | nindent 4 }}
  {{- include "tidemark.placement" (list . $placement) | nindent 2 }}
  {{- if and $class (eq $class (dig "spec" "template" "spec" "priorityClassName" "" $installed)) }}
  priorityClassName: {{ $class }}
  {{- end }}
  containers:
    - name: check
      {{- include "tidemark.image" . | nindent 6 }}
      args: [check, /etc/tidemark/config/tidemark.yaml]
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{- toYaml $values.resources | nindent 8 }}
      securityContext: {{- toYaml $security.container | nindent 8 }}
      volumeMounts:
        - {name: config, mountPath: /etc/tidemark/config, readOnly: true}
  volumes:
    - {name: config, configMap: {name: {{ $name }}}}
{{- end }}
