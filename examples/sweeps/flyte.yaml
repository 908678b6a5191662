# Delete Flyte workflows three days after the end of the hour in which they terminated.
#
# FlytePropeller's collector  This sweep
# max-ttl-hours               after. Both count from the end of the hour in completed-time; 0s turns it off
# gc-interval                 every, also 30m. The first round starts at once
# limit-namespace             namespaces and excludeNamespaces. Protected namespaces are never swept
# a shard                     all shards, unless a selector narrows it
# gc_success, gc_failure      tidemark_sweep_rounds_total, tidemark_errors_total, tidemark_sweep_deleted_objects_total
# gc_latency                  tidemark_sweep_duration_seconds
sweeps:
  - name: flyte
    dryRun: true # remove it once `tidemark plan` shows what you expect
    preset: flyteworkflow
    after: 3d
