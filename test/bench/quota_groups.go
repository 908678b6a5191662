package main

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 24, name: "quota-groups", title: "One quota with 1,000 groups", run: benchGroups})
}

// benchGroups loads one group, as benchManyQuotas loads one quota. Both clusters have the same namespaces.
func benchGroups(b *bench) {
	groups, n := max(2, b.size(1_000)), b.size(3_000)
	with := func(c *rig.Cluster, name, per string, ledgers int) contender {
		c.ApplyFiles("deploy/crds/*.yaml")
		c.CreateMany(groups, func(i int) *rig.Object {
			namespace := rig.Ref("v1", "Namespace", "", fmt.Sprint("team-", i))
			namespace.SetLabels(map[string]string{"team": namespace.GetName()})
			return namespace
		})
		c.Apply(`{apiVersion: tidemark.dev/v1alpha1, kind: GlobalCustomQuota, metadata: {name: count}, spec: {limit: 1M, %s
			namespaceSelectors: [{matchExpressions: [{key: team, operator: Exists}]}], sources: [{kind: ConfigMap, op: count}]}}`, per)
		d := startAdmitting(b, c)
		d.WaitMetric(float64(ledgers)*1e6, "tidemark_quota_limit")
		d.WaitMetric(1, "tidemark_quota_ready")
		return contender{name, func(t rig.T, _ *rig.Cluster) figures {
			c := c.For(t)
			const admissions = "tidemark_quota_admissions_total"
			before := d.Metric(admissions)
			measured := createLoad(t, c, "team-0", n, manyClients)
			if reviewed, sent := d.Metric(admissions)-before, n+warmUp(n); reviewed != float64(sent) {
				t.Fatalf("the quota decided %v of %d creates", reviewed, sent)
			}
			d.WaitMetric(0, "tidemark_quota_reserved")
			time.Sleep(3 * time.Second) // the last figures reach the status
			writes := ownWrites(c)
			time.Sleep(2 * time.Second)
			measured["writes while idle"], measured["daemon MiB"] = ownWrites(c)-writes, d.RSS()/mib
			return measured
		}}
	}
	one := with(b.cluster, "without groups", "", 1)
	many := with(rig.StartCluster(b, rig.ClusterOptions{}), fmt.Sprintf("with %d", groups), "per: {namespaceLabel: team},", groups)
	r := b.shortTurns(one, many)
	b.atLeast("rate ÷ that without groups", r.pairedRatio(createsPerSecond, many.name, one.name), 0.9)
	b.atMost("KiB for each group", (r.median(many.name, "daemon MiB")-r.median(one.name, "daemon MiB"))*mib/kib/float64(groups), 25)
	b.atMost("writes while idle", r.worst(many.name, "writes while idle"), 0)
	b.atMost("wrong refusals", r.worst(many.name, "refused"), 0)
}
