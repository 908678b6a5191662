{{/* What a TTL rule needs for unused, since: matched and since.activity. Takes (list $ NEEDS RULE). */}}
{{- define "tidemark.needsToLast" -}}
{{- $root := first . }}
{{- $needs := index . 1 }}
{{- $rule := last . }}
{{- $unused := include "tidemark.isTrue" $rule.unused }}
{{- $related := list }}

{{- $activity := and (kindIs "map" $rule.since) $rule.since.activity }}
{{- if and (or $unused $activity (eq (toString $rule.since | lower) "matched")) (not $root.Values.dryRun) (not (include "tidemark.inDryRun" $rule)) }}
  {{- include "tidemark.needKind" (list $root $needs $rule (list "patch")) }}
{{- end }}

{{- if $unused }}
  {{- include "tidemark.needsToSearch" (list $root $needs) }}
  {{- $related = list "batch/cronjobs" "batch/jobs" "apps/deployments" "apps/replicasets" "apps/statefulsets" "apps/daemonsets" "apps/controllerrevisions" "/replicationcontrollers" "/pods" }}
  {{- $kind := toString $rule.kind | lower | trimSuffix "s" }}
  {{- if has $kind (list "persistentvolumeclaim" "pvc") }}
    {{- $related = append $related "/persistentvolumeclaims" }}
  {{- else if eq $kind "secret" }}
    {{- $related = concat $related (list "/serviceaccounts" "networking.k8s.io/ingresses" "/persistentvolumes") }}
  {{- end }}
{{- end }}
{{- range $related }}
  {{- include "tidemark.need" (list $needs . (list "list" "watch")) }}
{{- end }}

{{- if kindIs "map" $rule.since }}
  {{- $groups := dict "replicaset" "apps" "controllerrevision" "apps" "deployment" "apps" "statefulset" "apps" "daemonset" "apps" "job" "batch" "cronjob" "batch" "ingress" "networking.k8s.io" }}
  {{- range $rule.since.activity }}
    {{- $parts := splitn "." 3 (toString .) }}
    {{- $group := $parts._2 | default (get $groups (lower $parts._0)) }}
    {{- $kind := ternary (lower $parts._0 | title) $parts._0 (not $parts._2) }}
    {{- include "tidemark.needKind" (list $root $needs (dict "apiVersion" (print $group "/v1") "kind" $kind) (list "list" "watch")) }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
What the search for an unused object's name lists, as in the package kinds. It names each API group of the cluster,
since a wildcard would also open every Secret. Takes (list $ NEEDS).
*/}}
{{- define "tidemark.needsToSearch" -}}
{{- $needs := last . }}
{{- $builtIn := dict "" "podtemplates configmaps persistentvolumes persistentvolumeclaims services serviceaccounts namespaces nodes" }}
{{- $_ := set $builtIn "rbac.authorization.k8s.io" "roles clusterroles" }}
{{- $_ = set $builtIn "networking.k8s.io" "ingresses ingressclasses" }}
{{- $_ = set $builtIn "storage.k8s.io" "storageclasses volumeattributesclasses" }}
{{- $_ = set $builtIn "admissionregistration.k8s.io" "validatingadmissionpolicybindings mutatingadmissionpolicybindings validatingwebhookconfigurations mutatingwebhookconfigurations" }}
{{- $_ = set $builtIn "apiextensions.k8s.io" "customresourcedefinitions" }}
{{- $_ = set $builtIn "apiregistration.k8s.io" "apiservices" }}
{{- range $group, $resources := $builtIn }}
  {{- range splitList " " $resources }}
    {{- include "tidemark.need" (list $needs (print $group "/" .) (list "list")) }}
  {{- end }}
{{- end }}
{{- $known := splitList " " "admissionregistration apiextensions apiregistration authentication authorization certificates coordination discovery events flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling storage storagemigration metrics custom.metrics external.metrics" }}
{{- range (first .).Capabilities.APIVersions }}
  {{- $group := first (splitList "/" .) }}
  {{- if and (contains "." $group) (ne $group "tidemark.dev") (not (and (hasSuffix ".k8s.io" $group) (has (trimSuffix ".k8s.io" $group) $known))) }}
    {{- include "tidemark.need" (list $needs (print $group "/*") (list "list")) }}
  {{- end }}
{{- end }}
{{- end }}
