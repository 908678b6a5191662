{{/*
What a workload needs, as in the package rbac; a test holds the two together. Needs are gathered in a
dict from "GROUP/RESOURCE" to verbs.
*/}}

{{/* The likely plural of a kind. One in lower case that ends in s is taken to be a plural already. */}}
{{- define "tidemark.plural" -}}
{{- $name := lower . }}
{{- if or (eq $name "endpoints") (and (eq $name .) (regexMatch "[^su]s$" $name)) }}{{ $name }}
{{- else if regexMatch "(s|x|ch|sh)$" $name }}{{ $name }}es
{{- else if regexMatch "[^aeiou]y$" $name }}{{ trimSuffix "y" $name }}ies
{{- else }}{{ $name }}s
{{- end }}
{{- end }}

{{/* Takes (list NEEDS "GROUP/RESOURCE" VERBS). */}}
{{- define "tidemark.need" -}}
{{- $needs := first . }}
{{- $_ := set $needs (index . 1) (concat (get $needs (index . 1) | default list) (last .) | uniq | sortAlpha) }}
{{- end }}

{{/* Takes (list $ NEEDS SUBJECT VERBS). The subject has a preset, or an apiVersion and a kind. */}}
{{- define "tidemark.needKind" -}}
{{- $subject := index . 2 }}
{{- with $name := $subject.preset }}
  {{- $presets := (first $).Files.Get "files/presets.yaml" | fromYaml }}
  {{- $subject = get $presets (lower $name) | required (printf "config: %q is not a preset; use one of %s" $name (keys $presets | sortAlpha | join ", ")) }}
{{- end }}
{{- $kind := required "config: a rule names no kind; `tidemark check` shows which" $subject.kind }}
{{- if ne (toString $kind) "*" }}
  {{- $group := regexReplaceAll "/?[^/]*$" ($subject.apiVersion | default "v1" | toString) "" }}
  {{- if not (and (regexMatch "^[a-z0-9.-]*$" $group) (regexMatch "^[A-Za-z][A-Za-z0-9-]*$" (toString $kind))) }}
    {{- fail (printf "config: apiVersion %v and kind %v do not name one kind; write them as batch/v1 and Job" $subject.apiVersion $kind) }}
  {{- end }}
  {{- include "tidemark.need" (list (index . 1) (printf "%s/%s" $group (include "tidemark.plural" $kind)) (last .)) }}
{{- end }}
{{- end }}

{{/* The controllers that would run a finished object again. Takes (list $ NEEDS SUBJECT), after tidemark.needKind has checked it. */}}
{{- define "tidemark.needParents" -}}
{{- $needs := index . 1 }}
{{- $subject := last . }}
{{- with $subject.preset }}{{ $subject = get ((first $).Files.Get "files/presets.yaml" | fromYaml) (lower .) }}{{ end }}
{{- $parents := dict "taskrun" (list "tekton.dev/pipelineruns") "pipelinerun" (list "tekton.dev/pipelineruns") "job" (list "jobset.x-k8s.io/jobsets" "kubeflow.org/mpijobs") "pod" (list "tekton.dev/taskruns" "sparkoperator.k8s.io/sparkapplications" "kubeflow.org/pytorchjobs" "kubeflow.org/tfjobs" "kubeflow.org/xgboostjobs" "kubeflow.org/paddlejobs" "kubeflow.org/jaxjobs" "kubeflow.org/mxjobs" "kubeflow.org/mpijobs") }}
{{- range get $parents ($subject.kind | toString | lower | trimSuffix "s") | default list }}
  {{- include "tidemark.need" (list $needs . (list "get")) }}
{{- end }}
{{- end }}

{{/* The owners and dependents among which a kept object is looked for. Takes (list $ NEEDS SUBJECT LISTING-VERBS). */}}
{{- define "tidemark.needFamily" -}}
{{- $needs := index . 1 }}
{{- $listing := last . }}
{{- $families := (first .).Files.Get "files/families.yaml" | fromYaml }}
{{- $own := dict }}
{{- include "tidemark.needKind" (list (first .) $own (index . 2) (list "get")) }}
{{- range $resource := keys $own }}
  {{- $owned := get $families $resource | default list }}
  {{- if and (not $owned) (regexMatch "\\..*/" $resource) }}
    {{- $owned = list "/namespaces" "apiextensions.k8s.io/customresourcedefinitions" }}
    {{- if not (contains ".k8s.io/" $resource) }}
      {{- $owned = concat $owned (list "apps/deployments" "apps/statefulsets" "batch/jobs") (get $families "apps/deployments") }}
    {{- end }}
  {{- end }}
  {{- range $owned }}
    {{- include "tidemark.need" (list $needs . $listing) }}
  {{- end }}
  {{- range keys $families }}
    {{- include "tidemark.need" (list $needs . (eq . "batch/cronjobs" | ternary $listing (list "get"))) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The rules of a ClusterRole. Takes (list $ "cluster"|"node"). */}}
{{- define "tidemark.clusterRules" -}}
{{- $root := first . }}
{{- $rules := include "tidemark.rules" . | fromYaml }}
{{- $quotas := and (eq (last .) "cluster") (include "tidemark.quotas" $root) }}
{{- $writes := not $root.Values.dryRun }}
{{- $needs := dict }}
{{- $read := list "get" "list" "watch" }}

{{- range $rules.ttl }}
  {{- include "tidemark.needKind" (list $root $needs . $read) }}
  {{- if and $writes (not (include "tidemark.inDryRun" .)) }}
    {{- include "tidemark.needKind" (list $root $needs . (list "delete")) }}
  {{- end }}
  {{- if $writes }}
    {{- include "tidemark.need" (list $needs "/events" (list "create")) }}
  {{- end }}
  {{- $held := include "tidemark.isTrue" (hasKey . "keepHolds" | ternary .keepHolds true) }}
  {{- if $held }}
    {{- include "tidemark.needFamily" (list $root $needs . (list "list" "watch")) }}
  {{- end }}
  {{- if regexMatch "^apiextensions.k8s.io/.*/(crd|customresourcedefinition)s?$" (print .apiVersion "/" .kind | lower) }}
    {{- include "tidemark.need" (list $needs "*/*" (list "list")) }}
  {{- end }}
  {{- if and (include "tidemark.forNamespaces" .) (or $held (include "tidemark.archived" (list $root .))) }}
    {{- include "tidemark.need" (list $needs "*/*" (list "list")) }}
  {{- end }}
  {{- include "tidemark.needsToLast" (list $root $needs .) }}
  {{- include "tidemark.needsToUndo" (list $root $needs .) }}
  {{- $warns := or .delegate (not (regexMatch "^(0+(\\.0+)? *[a-z]* *)+$" (.notifyBefore | default 0 | toString | lower))) }}
  {{- if and $warns (dig "alertmanager" "labels" nil (include "tidemark.config" $root | fromYaml)) }}
    {{- include "tidemark.need" (list $needs "/namespaces" (list "list" "watch")) }}
  {{- end }}
  {{- if .preset }}
    {{- include "tidemark.needParents" (list $root $needs .) }}
  {{- end }}
  {{- if .delegate }}
    {{- include "tidemark.need" (list $needs "tidemark.dev/expiryrules" (list "list" "watch")) }}
    {{- if $writes }}
      {{- include "tidemark.need" (list $needs "tidemark.dev/expiryrules/status" (list "update")) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* A rule that runs elsewhere counts too, since it holds the objects that it matches. */}}
{{- range (include "tidemark.config" $root | fromYaml).ttl }}
  {{- if and $rules.ttl .namespaceSelector }}
    {{- include "tidemark.need" (list $needs "/namespaces" (list "list" "watch")) }}
  {{- end }}
{{- end }}

{{- range $rules.sweeps }}
  {{- if not (regexMatch "^(forever|(0+(\\.0+)? *[a-z]* *)+)$" (.after | toString | lower)) }}
    {{- include "tidemark.needKind" (list $root $needs . (list "list")) }}
    {{- include "tidemark.needParents" (list $root $needs .) }}
    {{- include "tidemark.needFamily" (list $root $needs . (list "list")) }}
    {{- if and $writes (not (include "tidemark.inDryRun" .)) }}
      {{- include "tidemark.needKind" (list $root $needs . (list "deletecollection")) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $rules.externals }}
  {{- include "tidemark.needKind" (list $root $needs (.owner | default dict) $read) }}
{{- end }}

{{- if $quotas }}
  {{- range list "customquotas" "globalcustomquotas" }}
    {{- include "tidemark.need" (list $needs (print "tidemark.dev/" .) (list "list" "watch")) }}
    {{- include "tidemark.need" (list $needs (print "tidemark.dev/" . "/status") (list "update")) }}
  {{- end }}
  {{- include "tidemark.need" (list $needs "tidemark.dev/quantityledgers" (concat $read (list "create" "update" "delete"))) }}
  {{- include "tidemark.need" (list $needs "/namespaces" $read) }}
  {{- include "tidemark.need" (list $needs "apiextensions.k8s.io/customresourcedefinitions" (list "get")) }}
  {{- range $root.Values.quotas.kinds }}
    {{- include "tidemark.needKind" (list $root $needs . $read) }}
  {{- end }}
{{- end }}

{{- $storage := and (eq (last .) "cluster") (hasKey (include "tidemark.config" $root | fromYaml) "storage") }}
{{- if and $storage $writes }}
  {{- include "tidemark.need" (list $needs "/events" (list "create")) }}
{{- end }}

{{- range $key, $verbs := $needs }}
{{- $parts := splitn "/" 2 $key }}
- apiGroups: [{{ quote $parts._0 }}]
  resources: [{{ eq $parts._1 "*" | ternary (quote "*") $parts._1 }}]
  verbs: [{{ join ", " $verbs }}]
{{- end }}
{{- if $storage }}
- nonResourceURLs: [/metrics]
  verbs: [get]
{{- end }}
{{- if $rules.externals }}
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
{{- end }}
{{- if $quotas }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ include "tidemark.name" $root }}]
  verbs: [get, update]
{{- end }}
{{- end }}

{{/* The right to the ConfigMap with pauses and halts. Takes (list SHARD WRITES). */}}
{{- define "tidemark.stateRules" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [tidemark-state{{ with first . }}-shard-{{ int . }}{{ end }}]
  verbs: [get, list, {{ if last . }}update, {{ end }}watch]
{{- if last . }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
{{- end }}
{{- end }}

{{/* The rules of the Deployment's Role. RBAC cannot limit a create to a name. */}}
{{- define "tidemark.namespaceRules" -}}
{{ include "tidemark.stateRules" (list .Values.fleet.shard (not .Values.dryRun)) }}
{{- if not .Values.dryRun }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [tidemark{{ with .Values.fleet.shard }}-shard-{{ int . }}{{ end }}]
  verbs: [get, update]
{{- end }}
{{- $authority := and (include "tidemark.quotas" .) (not .Values.quotas.certManager.enabled) }}
{{- $bin := include "tidemark.hasBin" . }}
{{- if or $authority $bin }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create{{ if $bin }}, delete, list, patch{{ end }}]
{{- end }}
{{- if $authority }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [tidemark-webhook]
  verbs: [get, update]
{{- end }}
{{- end }}

{{/* A role and its binding to a ServiceAccount, if it has rules. Takes (list $ "Role"|"ClusterRole" SUFFIX RULES). */}}
{{- define "tidemark.grant" -}}
{{- $root := first . }}
{{- $kind := index . 1 }}
{{- $name := print (include "tidemark.name" $root) (index . 2) }}
{{- $metadata := include "tidemark.metadata" (list $root (index . 2)) | fromYaml }}
{{- if eq $kind "ClusterRole" }}{{ $metadata = omit $metadata "namespace" }}{{ end }}
{{- with trim (last .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}
{{- end }}
