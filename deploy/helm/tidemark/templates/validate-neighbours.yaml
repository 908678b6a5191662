{{- /* What two installations cannot share. This renders nothing, and finds nothing without a cluster. */}}
{{- if and .Values.deployment.enabled (not .Values.dryRun) }}
  {{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items }}
    {{- if include "tidemark.isAnother" (list $ .) }}
      {{- $args := (first .spec.template.spec.containers).args | default list }}
      {{- $shard := join " " $args | regexFind "--shard=[0-9]+" | trimPrefix "--shard=" | int }}
      {{- if and (not (has "--dry-run" $args)) (eq $shard (int $.Values.fleet.shard)) }}
        {{- fail (printf "the Deployment %s uses this namespace's Lease, so only one of the two would work; install into another namespace" .metadata.name) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if include "tidemark.localQuotas" . }}
  {{- range (lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" "").items }}
    {{- if include "tidemark.isAnother" (list $ .) }}
      {{- fail (printf "the installation %s already serves this cluster's quotas; turn quotas.enabled off" .metadata.name) }}
    {{- end }}
  {{- end }}
{{- end }}
