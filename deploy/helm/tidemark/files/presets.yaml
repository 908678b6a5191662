# The kind behind each preset, for RBAC. A test compares the result with `tidemark rbac`.
job: {apiVersion: batch/v1, kind: Job}
pod: {apiVersion: v1, kind: Pod}
argo-workflow: {apiVersion: argoproj.io/v1alpha1, kind: Workflow}
tekton-pipelinerun: {apiVersion: tekton.dev/v1, kind: PipelineRun}
tekton-taskrun: {apiVersion: tekton.dev/v1, kind: TaskRun}
spark-application: {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication}
kubeflow-trainjob: {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob}
kubeflow-pytorchjob: {apiVersion: kubeflow.org/v1, kind: PyTorchJob}
helm-release: {apiVersion: v1, kind: Secret}
replicaset: {apiVersion: apps/v1, kind: ReplicaSet}
flyteworkflow: {apiVersion: flyte.lyft.com/v1alpha1, kind: FlyteWorkflow}
