# Reports go a week after their last result. Their tools write them again for what still exists.
# Keep only the rules whose CRDs you have.
# A report without the time of a result stays. To bound the reports of what still exists, use a quota.
# Look at `tidemark plan`, then remove dryRun.
ttl:
  - name: policy-reports
    apiVersion: wgpolicyk8s.io/v1alpha2
    kind: PolicyReport
    since: {cel: "timestamp(object.results.map(r, int(r.timestamp.seconds)).max())"}
    when: "has(object.results) && object.results.size() > 0 && object.results.all(r, has(r.timestamp))"
    after: 7d
    dryRun: true
  - name: vulnerability-reports
    apiVersion: aquasecurity.github.io/v1alpha1
    kind: VulnerabilityReport
    since: {field: .report.updateTimestamp}
    after: 7d
    dryRun: true
