image:
  # No image is published: `make push IMAGE=...` builds and pushes your own.
  repository: localhost/tidemark
  # Empty means the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The rules, as YAML or as text (--set-file config=tidemark.yaml). RBAC and host paths follow from them.
# Unset, only objects annotated with tidemark.dev/ttl or tidemark.dev/expires are deleted.
config:
# Run `tidemark check` on the config in a Pod first, and fail the install or upgrade if it is refused.
checkConfig: true

# Write nothing, and log what would be deleted: one replica, no right to delete, no quotas.
dryRun: false
# Deletions a second for each cluster; 0 is unlimited.
deleteRate: 200
logLevel: info
logFormat: logfmt
# Name objects on the status page, which asks for no password.
showObjectNames: false

quotas:
  enabled: true
  # The kinds that quotas may count. Tidemark is allowed to read them.
  kinds:
    - {apiVersion: v1, kind: Pod}
    - {apiVersion: v1, kind: PersistentVolumeClaim}
  # No quota applies in these. List what Tidemark needs in order to start, such as the network plugin's.
  exemptNamespaces: []
  # Allow requests under a Deny quota while no replica answers.
  failOpen: false
  # The port that the Pods serve the webhook on. A private GKE cluster lets its API server reach only 443 and 10250.
  port: 9443
  # The share of each API server's seats that is set aside for the Lease and for reviews. 0 makes no FlowSchema or priority level.
  concurrencyShares: 20
  # How API servers reach the webhook, if not through the chart's Service. A fleet needs it.
  url: ""
  # A Secret whose ca.crt must have signed the API server's client certificate.
  clientCASecret: ""
  certManager:
    # Off, Tidemark makes and rotates its own certificates.
    enabled: false
    # Empty makes a self-signed Issuer.
    issuerRef: {}

# The Deployment's volume for the config's archive.directory. An archive in S3 needs none.
archive:
  # Makes a claim of this size, such as 10Gi, which stays when the release is uninstalled.
  size: ""
  storageClassName: ""
  # Takes the place of size.
  existingClaim: ""
  # ReadWriteOnce needs deployment.replicas: 1, and no Pod runs for a moment during an upgrade.
  accessMode: ReadWriteMany

fleet:
  # A Secret with a kubeconfig for each cluster, mounted at the config's clusters.kubeconfigDir.
  kubeconfigSecret: ""
  # Install a release for each shard.
  shard: 0
  totalShards: 1

rbac:
  create: true
  # More rules for the Deployment: for `kind: "*"`, for a plural that does not follow from its kind,
  # and for quotas made later. `tidemark rbac -o values` prints them.
  extraRules: []
  # The same for the DaemonSet: `tidemark rbac -o values --node=any`.
  extraNodeRules: []
  # Whoever has the view, edit or admin role in a namespace may read its CustomQuotas.
  tenantsReadQuotas: true
  # If a rule has `delegate`, the edit and admin roles may write ExpiryRules. The view role may always read them.
  tenantsWriteExpiryRules: true
  # Who may read the installed rules, pauses and halts, for `plan --live` and `explain --live`, as in [{kind: Group, name: developers}].
  ruleReaders: []
  # Who may read which GlobalCustomQuota, as in {research-gpus: [{kind: Group, name: research}]}.
  globalQuotaReaders: {}

# Runs every rule without `runOn: node`, and the quotas.
deployment:
  enabled: true
  replicas: 2
  # GOMEMLIMIT is set to 80% of the memory limit. docs/performance.md says how to size it.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}
  # Empty spreads the replicas over nodes and zones where it can.
  topologySpreadConstraints: []
  disruptionBudget: true
  # With quotas, empty makes a class that no ordinary Pod outranks.
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  serviceAccountAnnotations: {}
  # These are laid over settings that pass the `restricted` Pod Security level.
  podSecurityContext: {}
  securityContext: {}
  # These replace the HTTP probes, which fail if --web.config.file asks for TLS or a password.
  livenessProbe: {}
  readinessProbe: {}
  extraArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []

# Runs the rules with `runOn: node`. If one has a directory, its root is mounted from the host,
# and the Pod runs as root with DAC_OVERRIDE and FOWNER in order to remove other users' files.
daemonSet:
  enabled: false
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 128Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations:
    - {operator: Exists, effect: NoSchedule}
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  serviceAccountAnnotations: {}
  podSecurityContext: {}
  securityContext: {}
  livenessProbe: {}
  readinessProbe: {}
  extraArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []

# The first three need the Prometheus Operator. Their `labels` are those that your Prometheus selects by.
monitoring:
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  podMonitor: {enabled: false, interval: 30s, labels: {}}
  prometheusRule:
    enabled: false
    labels: {}
    # Where you serve docs/runbook.md, so that each alert links to its section.
    runbookURL: ""
    # Names of alerts to leave out.
    disabled: []
  # ConfigMaps for Grafana's sidecar.
  dashboards:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}

# Each list holds NetworkPolicy peers. An empty one lets nobody in.
networkPolicy:
  enabled: false
  # Who may read the metrics, the report and the page.
  metricsFrom: []
  # Who may call the webhook: the API servers, usually by ipBlock. Needed with quotas.
  webhookFrom: []
