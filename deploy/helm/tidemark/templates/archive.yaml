{{- $directory := ((include "tidemark.config" . | fromYaml).archive).directory }}
{{- $claim := include "tidemark.archiveClaim" . }}
{{- $archive := .Values.archive | default dict }}
{{- if and $claim (not $directory) }}
  {{- fail "the archive's claim has nowhere to be mounted; give config an archive.directory, or unset archive.size and archive.existingClaim" }}
{{- end }}
{{- if and $archive.existingClaim $archive.size }}
  {{- fail "archive.size makes a claim, so it cannot go with archive.existingClaim; unset one" }}
{{- end }}
{{- if and $claim (eq $archive.accessMode "ReadWriteOnce") (gt (int .Values.deployment.replicas) 1) }}
  {{- fail "any replica may write to the archive; use archive.accessMode ReadWriteMany, set deployment.replicas to 1, or archive to S3" }}
{{- end }}
{{- if $directory }}
  {{- range (include "tidemark.rules" (list . "cluster") | fromYaml).ttl }}
    {{- if and (include "tidemark.archived" (list $ .)) (not $claim) (not (include "tidemark.mounted" (list $.Values.deployment $directory))) }}
      {{- fail (printf "config: nothing is mounted at %v, the archive's directory; set archive.size or archive.existingClaim" $directory) }}
    {{- end }}
  {{- end }}
  {{- range (include "tidemark.rules" (list . "node") | fromYaml).ttl }}
    {{- if and (include "tidemark.archived" (list $ .)) (not (include "tidemark.mounted" (list $.Values.daemonSet $directory))) }}
      {{- fail (printf "config: rule %v runs on nodes, where nothing is mounted at %v; give it `archive: false`, or add a volume to daemonSet.volumes and daemonSet.volumeMounts" .name $directory) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if $archive.size }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "tidemark.metadata" (list . "-archive") | nindent 2 }}
  {{- /* Uninstalling is what some do first when the wrong things are deleted. */}}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ $archive.accessMode }}]
  resources: {requests: {storage: {{ quote $archive.size }}}}
  {{- with $archive.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
