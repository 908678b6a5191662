{{- if .Values.deployment.enabled }}
{{- $values := .Values.deployment }}
{{- $name := include "tidemark.name" . }}
{{- $selector := dict "matchLabels" (set (include "tidemark.selector" . | fromYaml) "app.kubernetes.io/component" "controller") }}
{{- /* A dry run takes no Lease, so a second replica would report everything again. */}}
{{- $replicas := ternary (min 1 $values.replicas) $values.replicas .Values.dryRun | int }}

{{- $args := list "--leader-elect" }}
{{- $ports := list }}
{{- $secrets := dict }}
{{- with .Values.fleet }}
  {{- if gt (int .totalShards) 1 }}
    {{- $args = concat $args (list (print "--shard=" (int .shard)) (print "--total-shards=" (int .totalShards))) }}
  {{- end }}
  {{- if .kubeconfigSecret }}
    {{- $_ := set $secrets "clusters" (list .kubeconfigSecret ((include "tidemark.config" $ | fromYaml).clusters).kubeconfigDir) }}
  {{- end }}
{{- end }}
{{- if include "tidemark.quotas" . }}
  {{- $quotas := .Values.quotas }}
  {{- $port := $quotas.port | int }}
  {{- $ports = list (dict "name" "webhook" "containerPort" $port) }}
  {{- $args = append $args (print "--webhook.listen-address=:" $port) }}
  {{- $args = append $args (empty $quotas.url | ternary (print "--webhook.service=" $name "-webhook") (print "--webhook.url=" $quotas.url)) }}
  {{- if include "tidemark.localQuotas" . }}{{ $args = append $args (print "--webhook.configuration=" $name) }}{{ end }}
  {{- range $quotas.exemptNamespaces }}{{ $args = append $args (print "--webhook.exempt-namespace=" .) }}{{ end }}
  {{- if $quotas.failOpen }}{{ $args = append $args "--webhook.fail-open" }}{{ end }}
  {{- if $quotas.certManager.enabled }}
    {{- $args = append $args "--webhook.cert-dir=/etc/tidemark/tls" }}
    {{- $_ := set $secrets "tls" (list (print $name "-tls") "/etc/tidemark/tls") }}
  {{- end }}
  {{- with $quotas.clientCASecret }}
    {{- $args = append $args "--webhook.client-ca=/etc/tidemark/client-ca/ca.crt" }}
    {{- $_ := set $secrets "client-ca" (list . "/etc/tidemark/client-ca") }}
  {{- end }}
{{- end }}

{{- $volumes := list }}
{{- $mounts := list }}
{{- range $volume, $secret := $secrets }}
  {{- $volumes = append $volumes (dict "name" $volume "secret" (dict "secretName" (first $secret))) }}
  {{- $mounts = append $mounts (dict "name" $volume "mountPath" (last $secret) "readOnly" true) }}
{{- end }}
{{- $claim := include "tidemark.archiveClaim" . }}
{{- if $claim }}
  {{- $volumes = append $volumes (dict "name" "archive" "persistentVolumeClaim" (dict "claimName" $claim)) }}
  {{- $mounts = append $mounts (dict "name" "archive" "mountPath" ((include "tidemark.config" . | fromYaml).archive).directory) }}
{{- end }}

{{- $spread := list }}
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  {{- $spread = append $spread (dict "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" $selector "matchLabelKeys" (list "pod-template-hash")) }}
{{- end }}
{{ include "tidemark.serviceAccount" (list . "" $values) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tidemark.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    {{- if and $claim (eq .Values.archive.accessMode "ReadWriteOnce") }}
    {{- /* A new Pod on another node would wait for the volume for good. */}}
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector: {{- toYaml $selector | nindent 4 }}
  template:
    {{- include "tidemark.pod" (dict "root" . "values" $values "component" "controller" "suffix" "" "asRoot" false "ownsVolume" $claim "priorityClass" (include "tidemark.priorityClass" .)
      "args" $args "ports" $ports "volumes" $volumes "mounts" $mounts "spread" ($values.topologySpreadConstraints | default $spread)) | nindent 4 }}
{{- if and $values.disruptionBudget (gt $replicas 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tidemark.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {{- toYaml $selector | nindent 4 }}
{{- end }}
{{- end }}
