{{/* Takes (list $ TTL-RULE): whether the rule uses the bin and retains volumes. */}}
{{- define "tidemark.undone" -}}
{{- $rule := last . }}
{{- $config := include "tidemark.config" (first .) | fromYaml }}
{{- $undo := dig "undo" (dig "undo" "4d" $config) $rule | toString | lower }}
{{- $exempt := or $rule.preset (eq (lower ($rule.runOn | default "")) "node") (regexMatch "^(0+(\\.0+)? *[a-z]* *)+$" $undo) }}
{{- if not (or $exempt (first .).Values.dryRun (include "tidemark.inDryRun" $rule)) }}true{{ end }}
{{- end }}

{{/* What a TTL rule needs to retain volumes, and to put a Namespace's contents in the bin. Takes (list $ NEEDS RULE). */}}
{{- define "tidemark.needsToUndo" -}}
{{- $needs := index . 1 }}
{{- $rule := last . }}
{{- if include "tidemark.undone" (list (first .) $rule) }}
  {{- include "tidemark.need" (list $needs "/persistentvolumeclaims" (list "get" "list")) }}
  {{- include "tidemark.need" (list $needs "apps/statefulsets" (list "list")) }}
  {{- include "tidemark.need" (list $needs "/persistentvolumes" (list "get" "list" "patch")) }}
  {{- $group := regexReplaceAll "/?[^/]*$" ($rule.apiVersion | default "v1" | toString) "" }}
  {{- if and (contains "." $group) (not (hasSuffix ".k8s.io" $group)) }}
    {{- include "tidemark.need" (list $needs (print $group "/*") (list "list")) }}
  {{- end }}
  {{- if and (include "tidemark.forNamespaces" $rule) (include "tidemark.isTrue" (dig "archive" true $rule)) }}
    {{- include "tidemark.need" (list $needs "*/*" (list "list")) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Whether this cluster has a bin. In a fleet, each member has its own. */}}
{{- define "tidemark.hasBin" -}}
{{- if not (include "tidemark.fleet" .) }}
  {{- range (include "tidemark.config" . | fromYaml).ttl }}{{ include "tidemark.undone" (list $ .) }}{{ end }}
{{- end }}
{{- end }}
