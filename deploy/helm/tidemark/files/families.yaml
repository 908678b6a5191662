# What each kind is known to own, directly or not, for RBAC. A test compares the result with `tidemark rbac`.
/pods: [/persistentvolumeclaims]
batch/jobs: &pods [/pods, /persistentvolumeclaims, /configmaps]
batch/cronjobs: [batch/jobs, /pods, /persistentvolumeclaims, /configmaps]
apps/deployments: [apps/replicasets, /pods, /persistentvolumeclaims, /configmaps]
apps/replicasets: *pods
apps/statefulsets: *pods
apps/daemonsets: *pods
tekton.dev/taskruns: *pods
tekton.dev/pipelineruns: [tekton.dev/taskruns, /pods, /persistentvolumeclaims, /configmaps]
argoproj.io/workflows: *pods
sparkoperator.k8s.io/sparkapplications: *pods
flyte.lyft.com/flyteworkflows: *pods
