# The ResourceQuota enforces the limit. The CustomQuota rejects nothing: it tells rules with `reclaim`
# when room is needed. Keep the two limits equal, since Tidemark does not read ResourceQuotas. It sees each request
# first, so it also makes room for one that is rejected. For a limit on storage, use the source
# {kind: PersistentVolumeClaim, resource: requests.storage}, with a rule for the runs that own the claims.
apiVersion: v1
kind: ResourceQuota
metadata: {name: jobs, namespace: ci}
spec:
  hard: {count/jobs.batch: "20"}
---
apiVersion: tidemark.dev/v1alpha1
kind: CustomQuota
metadata: {name: jobs, namespace: ci}
spec:
  limit: "20"
  enforcement: Audit
  sources: [{apiVersion: batch/v1, kind: Job, op: count}]
