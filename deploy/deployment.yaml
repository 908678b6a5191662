# Rendered from the chart by `make manifests`. Apply deploy/crds first, and set the image.
apiVersion: v1
kind: Namespace
metadata:
  name: tidemark-system
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: tidemark
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
description: Keeps Tidemark from being preempted, since nothing that a quota covers can be created without it.
# The most that a class outside Kubernetes' own may have.
value: 1000000000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidemark
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: tidemark
      app.kubernetes.io/name: tidemark
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidemark
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tidemark
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
data:
  tidemark.yaml: |
    # No rule has `after`, so only objects that carry tidemark.dev/ttl or tidemark.dev/expires go.
    ttl:
      - {name: jobs, preset: job}
      - {name: pods, apiVersion: v1, kind: Pod, skipControlled: true}
      - {name: deployments, apiVersion: apps/v1, kind: Deployment, skipControlled: true}
      - {name: statefulsets, apiVersion: apps/v1, kind: StatefulSet, skipControlled: true}
      - {name: services, apiVersion: v1, kind: Service, skipControlled: true}
      - {name: configmaps, apiVersion: v1, kind: ConfigMap, skipControlled: true}
    # Watches etcd's size. With `limit`, such as {limit: 8Gi}, it also forecasts when etcd is full.
    storage: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidemark-view
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [tidemark.dev]
    resources: [customquotas]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: tidemark
    app.kubernetes.io/name: tidemark
  name: tidemark
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [delete, get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete, get, list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [delete, get, list, watch]
  - apiGroups: ["apiextensions.k8s.io"]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: ["apps"]
    resources: [daemonsets]
    verbs: [get]
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [delete, get, list, watch]
  - apiGroups: ["apps"]
    resources: [replicasets]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [statefulsets]
    verbs: [delete, get, list, watch]
  - apiGroups: ["argoproj.io"]
    resources: [workflows]
    verbs: [get]
  - apiGroups: ["batch"]
    resources: [cronjobs]
    verbs: [list, watch]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [delete, get, list, watch]
  - apiGroups: ["flyte.lyft.com"]
    resources: [flyteworkflows]
    verbs: [get]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [mpijobs]
    verbs: [get]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications]
    verbs: [get]
  - apiGroups: ["tekton.dev"]
    resources: [pipelineruns]
    verbs: [get]
  - apiGroups: ["tekton.dev"]
    resources: [taskruns]
    verbs: [get]
  - apiGroups: ["tidemark.dev"]
    resources: [customquotas]
    verbs: [list, watch]
  - apiGroups: ["tidemark.dev"]
    resources: [customquotas/status]
    verbs: [update]
  - apiGroups: ["tidemark.dev"]
    resources: [globalcustomquotas]
    verbs: [list, watch]
  - apiGroups: ["tidemark.dev"]
    resources: [globalcustomquotas/status]
    verbs: [update]
  - apiGroups: ["tidemark.dev"]
    resources: [quantityledgers]
    verbs: [create, delete, get, list, update, watch]
  - nonResourceURLs: [/metrics]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [tidemark]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidemark
    app.kubernetes.io/name: tidemark
  name: tidemark
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidemark}
subjects:
  - {kind: ServiceAccount, name: tidemark, namespace: "tidemark-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: tidemark
    app.kubernetes.io/name: tidemark
  name: tidemark
  namespace: tidemark-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [tidemark-state]
    verbs: [get, list, update, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tidemark]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete, list, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [tidemark-webhook]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidemark
    app.kubernetes.io/name: tidemark
  name: tidemark
  namespace: tidemark-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidemark}
subjects:
  - {kind: ServiceAccount, name: tidemark, namespace: "tidemark-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: tidemark-metrics
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
  ports:
    - {name: http, port: 9890, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: tidemark-webhook
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
spec:
  selector:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
    app.kubernetes.io/component: controller
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemark
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: tidemark
      app.kubernetes.io/name: tidemark
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tidemark
        app.kubernetes.io/instance: "tidemark"
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: tidemark
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: tidemark
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: controller
              app.kubernetes.io/instance: tidemark
              app.kubernetes.io/name: tidemark
          matchLabelKeys:
          - pod-template-hash
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: controller
              app.kubernetes.io/instance: tidemark
              app.kubernetes.io/name: tidemark
          matchLabelKeys:
          - pod-template-hash
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: tidemark
          image: localhost/tidemark:dev
          imagePullPolicy: IfNotPresent
          args:
            - --config.file=/etc/tidemark/config/tidemark.yaml
            - --namespace=tidemark-system
            - --web.listen-address=:9890
            - --delete.rate=200
            - --log.level=info
            - --log.format=logfmt
            - --leader-elect
            - --webhook.listen-address=:9443
            - --webhook.service=tidemark-webhook
            - --webhook.configuration=tidemark
          env:
            - name: TIDEMARK_CONFIG_FILE
              value: /etc/tidemark/config/tidemark.yaml
            - name: GOMEMLIMIT
              value: 204MiB
          ports:
            - containerPort: 9890
              name: http
            - containerPort: 9443
              name: webhook
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /-/healthy
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /-/ready
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsGroup: 65532
          volumeMounts:
            - {name: config, mountPath: /etc/tidemark/config, readOnly: true}
      volumes:
        - {name: config, configMap: {name: tidemark}}
---
# The daemon fills this in and never creates it, so uninstalling removes it for good.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: tidemark
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
---
# The Lease is a flow of its own, so that it does not queue behind a burst of reviews.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: tidemark-lease
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
spec:
  priorityLevelConfiguration: {name: tidemark}
  matchingPrecedence: 700
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: tidemark
            namespace: tidemark-system
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: ["tidemark-system"]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: tidemark-reviews
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
spec:
  priorityLevelConfiguration: {name: tidemark}
  matchingPrecedence: 710
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: tidemark
            namespace: tidemark-system
      resourceRules:
        - {apiGroups: [tidemark.dev], resources: [quantityledgers], verbs: ["*"], namespaces: ["*"], clusterScope: true}
        # A review may read a Namespace, a namesake, or the parent of a Scale and its CRD.
        - {apiGroups: ["*"], resources: ["*"], verbs: [get], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {verbs: [get], nonResourceURLs: [/api, /api/*, /apis, /apis/*]}
---
# A request keeps its seat in the API server while it is reviewed, so the review's own requests need other seats.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: tidemark
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark"
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 20
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 100}
