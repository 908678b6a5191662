# Finished Argo Workflows and Tekton PipelineRuns go after three days, apart from the last five of each template or pipeline.
# Keep only the rules whose CRDs you have.
# A rule for a missing kind is not ready, and raises an alert. Runs without the label form one group in each namespace.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: workflows
    preset: argo-workflow
    after: 3d
    keepLast: {count: 5, groupBy: {label: workflows.argoproj.io/workflow-template}}
    dryRun: true
  - name: pipelineruns
    preset: tekton-pipelinerun
    after: 3d
    keepLast: {count: 5, groupBy: {label: tekton.dev/pipeline}}
    dryRun: true
