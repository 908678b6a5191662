{{- /* What the schema cannot say. This renders nothing. */}}
{{- $config := include "tidemark.config" . | fromYaml }}
{{- with $config.Error }}
  {{- fail (print "config is not valid YAML; `tidemark check` shows where: " .) }}
{{- end }}
{{- $onNode := include "tidemark.rules" (list . "node") | fromYaml }}
{{- if not (or .Values.deployment.enabled .Values.daemonSet.enabled) }}
  {{- fail "nothing would run; set deployment.enabled or daemonSet.enabled" }}
{{- end }}
{{- if and $onNode (not .Values.daemonSet.enabled) }}
  {{- fail "config has a rule with `runOn: node`, which only a DaemonSet runs; set daemonSet.enabled" }}
{{- end }}
{{- if and .Values.daemonSet.enabled (not $onNode) }}
  {{- fail "the DaemonSet would have nothing to do; give config a rule with `runOn: node`, or unset daemonSet.enabled" }}
{{- end }}
{{- if and (include "tidemark.rules" (list . "cluster") | fromYaml) (not .Values.deployment.enabled) }}
  {{- fail "config has a rule without `runOn: node`, which only the Deployment runs; set deployment.enabled" }}
{{- end }}
{{- if and $config.clusters (include "tidemark.quotas" .) (not .Values.quotas.url) }}
  {{- fail "other clusters cannot reach this one's Service; set quotas.url, or turn quotas.enabled off" }}
{{- end }}
{{- if and .Values.fleet.kubeconfigSecret (not ($config.clusters).kubeconfigDir) }}
  {{- fail "fleet.kubeconfigSecret has nowhere to be mounted; give config a clusters.kubeconfigDir" }}
{{- end }}
{{- if ge (int .Values.fleet.shard) (int .Values.fleet.totalShards) }}
  {{- fail "fleet.shard counts from 0, and must be below fleet.totalShards" }}
{{- end }}
{{- if and .Values.monitoring.serviceMonitor.enabled .Values.monitoring.podMonitor.enabled }}
  {{- fail "a ServiceMonitor and a PodMonitor would count everything twice; enable one" }}
{{- end }}
{{- if and .Values.networkPolicy.enabled (include "tidemark.quotas" .) (not .Values.networkPolicy.webhookFrom) }}
  {{- fail "the NetworkPolicy would keep the API server from the webhook; list its addresses in networkPolicy.webhookFrom" }}
{{- end }}
