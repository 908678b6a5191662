# Rendered from the chart by `make manifests`. Create the namespace tidemark-system first, and set the image.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidemark-host-node
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark-host"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tidemark-host
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark-host"
data:
  tidemark.yaml: |
    # Both rules only log. Without dryRun the first needs the verb delete on Pods,
    # and the second needs its mount to be writable.
    ttl:
      - {name: finished-pods, runOn: node, preset: pod, after: 1h, dryRun: true}
    externals:
      - name: scratch
        runOn: node
        owner: {apiVersion: v1, kind: PersistentVolumeClaim}
        directory: {root: /var/lib/scratch, layout: "{namespace}/{name}"}
        dryRun: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: tidemark-host
    app.kubernetes.io/name: tidemark
  name: tidemark-host-node
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [daemonsets]
    verbs: [get]
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [get]
  - apiGroups: ["apps"]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: ["apps"]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: ["argoproj.io"]
    resources: [workflows]
    verbs: [get]
  - apiGroups: ["batch"]
    resources: [cronjobs]
    verbs: [list, watch]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get]
  - apiGroups: ["flyte.lyft.com"]
    resources: [flyteworkflows]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [mpijobs]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [mxjobs]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [paddlejobs]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [pytorchjobs]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [tfjobs]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [xgboostjobs]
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
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidemark-host
    app.kubernetes.io/name: tidemark
  name: tidemark-host-node
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidemark-host-node}
subjects:
  - {kind: ServiceAccount, name: tidemark-host-node, namespace: "tidemark-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: tidemark-host
    app.kubernetes.io/name: tidemark
  name: tidemark-host-node
  namespace: tidemark-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [tidemark-state]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidemark-host
    app.kubernetes.io/name: tidemark
  name: tidemark-host-node
  namespace: tidemark-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidemark-host-node}
subjects:
  - {kind: ServiceAccount, name: tidemark-host-node, namespace: "tidemark-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: tidemark-host-metrics
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark-host"
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark-host"
  ports:
    - {name: http, port: 9890, targetPort: http}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tidemark-host-node
  namespace: "tidemark-system"
  labels:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: "tidemark-host"
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      app.kubernetes.io/name: tidemark
      app.kubernetes.io/instance: "tidemark-host"
      app.kubernetes.io/component: node
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tidemark
        app.kubernetes.io/instance: "tidemark-host"
        app.kubernetes.io/component: node
    spec:
      serviceAccountName: tidemark-host-node
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: false
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - effect: NoSchedule
        operator: Exists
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
            - --node=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: TIDEMARK_CONFIG_FILE
              value: /etc/tidemark/config/tidemark.yaml
            - name: TIDEMARK_NODE
              value: $(NODE_NAME)
            - name: GOMEMLIMIT
              value: 102MiB
          ports:
            - containerPort: 9890
              name: http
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
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 48Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              add:
              - DAC_OVERRIDE
              - FOWNER
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/tidemark/config, readOnly: true}
            - mountPath: /var/lib/scratch
              mountPropagation: HostToContainer
              name: host-0
              readOnly: true
      volumes:
        - {name: config, configMap: {name: tidemark-host}}
        - hostPath:
            path: /var/lib/scratch
            type: DirectoryOrCreate
          name: host-0
