package ttl

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestABacklogDrainsUnderAPriorityLevelOfFewSeatsThatRejects(t *testing.T) {
	t.Parallel()
	const objects = 600
	c := rig.StartCluster(t, rig.ClusterOptions{})
	ns, user := c.Namespace(), c.User("[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]")
	// One share of the default 600 seats is three.
	level := c.Apply(`
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: narrow}
spec: {type: Limited, limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}`)
	c.WaitFor(c.Apply(`
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: narrow}
spec:
  priorityLevelConfiguration: {name: %s}
  matchingPrecedence: 100
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: default, name: %s}}]
      resourceRules: [{verbs: [delete], apiGroups: [''], resources: [configmaps], namespaces: ['*']}]`, level.GetName(), user.Name),
		"to be in force", func(o *rig.Object) bool { return rig.Field(o, "status", "conditions") != "" })
	c.Multiply(c.Create(rig.ConfigMap(ns, "due"+rig.First)), objects)

	start := time.Now()
	d := rig.StartDaemon(t, rig.DaemonOptions{
		Config:     fmt.Sprintf("ttl: [{name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [%s], after: 0s, maxNewlyOverdue: 600}]", ns),
		Kubeconfig: user.Kubeconfig,
	})
	d.WaitMetric(objects, "tidemark_ttl_deleted_objects_total")
	rejected := d.Metric("tidemark_errors_total", "reason=delete")
	if t.Logf("%d objects went in %v, with %v rejections", objects, time.Since(start), rejected); rejected == 0 || rejected > objects/3 {
		t.Error("the server rejected none, or Tidemark did not learn from it")
	}
}
