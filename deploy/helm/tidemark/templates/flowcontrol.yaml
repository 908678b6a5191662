{{- $shares := .Values.quotas.concurrencyShares | int }}
{{- if and (include "tidemark.localQuotas" .) $shares }}
{{- $name := include "tidemark.name" . }}
{{- $subject := dict "kind" "ServiceAccount" "serviceAccount" (dict "namespace" .Release.Namespace "name" $name) }}
# A request keeps its seat in the API server while it is reviewed, so the review's own requests need other seats.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "tidemark.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ $shares }}
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 100}
---
# The Lease is a flow of its own, so that it does not queue behind a burst of reviews.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}-lease
  labels: {{- include "tidemark.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: {{ $name }}}
  matchingPrecedence: 700
  rules:
    - subjects: {{- list $subject | toYaml | nindent 8 }}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: [{{ .Release.Namespace | quote }}]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}-reviews
  labels: {{- include "tidemark.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: {{ $name }}}
  matchingPrecedence: 710
  rules:
    - subjects: {{- list $subject | toYaml | nindent 8 }}
      resourceRules:
        - {apiGroups: [tidemark.dev], resources: [quantityledgers], verbs: ["*"], namespaces: ["*"], clusterScope: true}
        # A review may read a Namespace, a namesake, or the parent of a Scale and its CRD.
        - {apiGroups: ["*"], resources: ["*"], verbs: [get], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {verbs: [get], nonResourceURLs: [/api, /api/*, /apis, /apis/*]}
{{- end }}
