{{- define "tidemark.name" -}}
{{- contains "tidemark" .Release.Name | ternary .Release.Name (print .Release.Name "-tidemark") | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "tidemark.selector" -}}
app.kubernetes.io/name: tidemark
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tidemark.labels" -}}
{{ include "tidemark.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A namespaced object's metadata. Takes (list $ SUFFIX [LABELS]). */}}
{{- define "tidemark.metadata" -}}
{{- $root := first . -}}
name: {{ include "tidemark.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "tidemark.labels" $root | nindent 2 }}
  {{- range slice . 2 }}{{ with . }}{{ toYaml . | nindent 2 }}{{ end }}{{ end }}
{{- end }}

{{/* The config file. Text is passed on as it is, so that it is the file that `tidemark plan` saw. */}}
{{- define "tidemark.config" -}}
{{- if kindIs "string" .Values.config }}{{ .Values.config }}
{{- else if kindIs "map" .Values.config }}{{ toYaml .Values.config }}
{{- else }}{{ .Files.Get "files/default-config.yaml" }}
{{- end }}
{{- end }}

{{/* The config's sections, with only the rules that run in one place. Takes (list $ "cluster"|"node"). */}}
{{- define "tidemark.rules" -}}
{{- $place := last . }}
{{- $config := include "tidemark.config" (first .) | fromYaml }}
{{- $rules := dict }}
{{- range $section := list "ttl" "sweeps" "externals" }}
  {{- range get $config $section | default list }}
    {{- if eq (lower (.runOn | default "cluster")) $place }}
      {{- $_ := set $rules $section (append (get $rules $section | default list) .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end }}

{{/* The conditions below are empty when they do not hold. */}}

{{/* Takes a value of the config. The daemon reads a quoted "false" as false, too. */}}
{{- define "tidemark.isTrue" -}}
{{- if has (toString . | lower) (list "true" "yes" "on") }}true{{ end }}
{{- end }}

{{/* Takes a rule. */}}
{{- define "tidemark.inDryRun" -}}
{{- include "tidemark.isTrue" .dryRun }}
{{- end }}

{{/* Takes a TTL rule. */}}
{{- define "tidemark.forNamespaces" -}}
{{- if regexMatch "^([^/]*/(namespaces?|ns?)|project.openshift.io/.*/projects?)$" (print .apiVersion "/" .kind | lower) }}true{{ end }}
{{- end }}

{{/* Takes (list $ TTL-RULE): whether the rule writes to an archive. */}}
{{- define "tidemark.archived" -}}
{{- $rule := last . }}
{{- if and (include "tidemark.config" (first .) | fromYaml).archive (not (first .).Values.dryRun) (not (include "tidemark.inDryRun" $rule)) }}
  {{- include "tidemark.isTrue" (hasKey $rule "archive" | ternary $rule.archive true) }}
{{- end }}
{{- end }}

{{/* The name of the claim to mount at the config's archive.directory, if there is one. */}}
{{- define "tidemark.archiveClaim" -}}
{{- with .Values.archive }}{{ .existingClaim | default (empty .size | ternary "" (print (include "tidemark.name" $) "-archive")) }}{{ end }}
{{- end }}

{{/* Takes (list WORKLOAD-VALUES PATH): whether one of the workload's own mounts holds the path. */}}
{{- define "tidemark.mounted" -}}
{{- range (first .).volumeMounts }}
  {{- if hasPrefix (print (clean .mountPath) "/") (print (last $ | toString | clean) "/") }}true{{ end }}
{{- end }}
{{- end }}

{{/* Takes (list $ OBJECT): whether a stored object is of another installation. */}}
{{- define "tidemark.isAnother" -}}
{{- $labels := (last .).metadata.labels | default dict }}
{{- if and (eq (get $labels "app.kubernetes.io/name") "tidemark") (ne (get $labels "app.kubernetes.io/instance") (first .).Release.Name) }}true{{ end }}
{{- end }}

{{- define "tidemark.quotas" -}}
{{- if and .Values.deployment.enabled .Values.quotas.enabled (not .Values.dryRun) }}true{{ end }}
{{- end }}

{{/* A fleet's clusters are reached with kubeconfigs, which bring their own rights. */}}
{{- define "tidemark.fleet" -}}
{{- if (include "tidemark.config" . | fromYaml).clusters }}true{{ end }}
{{- end }}

{{- define "tidemark.localQuotas" -}}
{{- if not (include "tidemark.fleet" .) }}{{ include "tidemark.quotas" . }}{{ end }}
{{- end }}

{{/* The name of the chart's own PriorityClass, if it makes one. */}}
{{- define "tidemark.priorityClass" -}}
{{- if and (include "tidemark.quotas" .) (not .Values.deployment.priorityClassName) }}
  {{- /* A cluster has one release for its own quotas, but may have fleets of the same name in other namespaces. */}}
  {{- include "tidemark.name" . }}{{ if include "tidemark.fleet" . }}.{{ .Release.Namespace }}{{ end }}
{{- end }}
{{- end }}
