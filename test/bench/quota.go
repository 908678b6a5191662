package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 20, name: "quota-64", title: "Creates under a quota, from 64 clients", run: benchManyClients})
	register(benchmark{order: 21, name: "quota-1", title: "Creates under a quota, from one client", run: benchOneClient})
	register(benchmark{order: 22, name: "quotas", title: "1,000 quotas over 1,000 namespaces", run: benchManyQuotas})
	register(benchmark{order: 23, name: "quota-large", title: "A quota that counts 50,000 objects", run: benchLargeQuota})
}

const (
	createsPerSecond = "creates/s"
	manyClients      = 64
)

func benchManyClients(b *bench) {
	r := compareAdmission(b, b.size(4_000), manyClients)
	b.plot("Creates under a quota from 64 clients, a second (more is better)", createsPerSecond, r)
	b.atLeast("rate ÷ always-allow webhook", r.ratio(createsPerSecond, tidemark, "always-allow webhook"), 0.8)
	b.atMost("ledger writes for each create", r.median(tidemark, "ledger writes each"), 0.05)
	b.atMost("wrong refusals", r.worst(tidemark, "refused"), 0)
}

func benchOneClient(b *bench) {
	r := compareAdmission(b, b.size(1_200), 1)
	b.plot("Creates under a quota from one client, a second (more is better)", createsPerSecond, r)
	b.atLeast("rate ÷ ResourceQuota", r.ratio(createsPerSecond, tidemark, "ResourceQuota"), 1.3)
	b.atMost("wrong refusals", r.worst(tidemark, "refused"), 0)
}

func compareAdmission(b *bench, n, clients int) results {
	b.cluster.ApplyFiles("deploy/crds/*.yaml")
	return b.shortTurns(
		contender{tidemark, func(t rig.T, c *rig.Cluster) figures {
			d, namespace := startAdmitting(t, c), c.Namespace()
			enforceCount(t, c, namespace)
			return admit(t, c, d, namespace, n, clients)
		}},
		contender{"always-allow webhook", func(t rig.T, c *rig.Cluster) figures {
			namespace := c.Namespace()
			startAlwaysAllow(t, c, namespace)
			return createLoad(t, c, namespace, n, clients)
		}},
		contender{"ResourceQuota", func(t rig.T, c *rig.Cluster) figures {
			namespace := c.Namespace()
			quota := c.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: count, namespace: %s}, spec: {hard: {count/configmaps: 1M}}}", namespace)
			c.SetStatus(quota, "{hard: {count/configmaps: 1M}, used: {count/configmaps: '0'}}")
			return createLoad(t, c, namespace, n, clients)
		}},
	)
}

// benchManyQuotas gives each contender a cluster, since making a thousand quotas takes longer than a turn.
func benchManyQuotas(b *bench) {
	quotas, n := b.size(1_000), b.size(3_000)
	with := func(c *rig.Cluster, count int) contender {
		c.ApplyFiles("deploy/crds/*.yaml")
		name := func(i int) string { return fmt.Sprintf("team-%d", i) }
		c.CreateMany(quotas, func(i int) *rig.Object { return rig.Ref("v1", "Namespace", "", name(i)) })
		c.CreateMany(count-1, func(i int) *rig.Object { return countQuota(b, name(i)) })
		d := startAdmitting(b, c)
		return contender{fmt.Sprintf("with %d", count), func(t rig.T, _ *rig.Cluster) figures {
			c := c.For(t)
			namespace := c.Namespace()
			enforceCount(t, c, namespace)
			d.WaitMetric(float64(count), "tidemark_quota_ready")
			measured := admit(t, c, d, namespace, n, manyClients)

			d.WaitMetric(0, "tidemark_quota_reserved")
			time.Sleep(2 * time.Second) // the last figures reach the status
			before := ownWrites(c)
			time.Sleep(2 * time.Second)
			measured["writes while idle"], measured["daemon MiB"] = ownWrites(c)-before, d.RSS()/mib
			return measured
		}}
	}
	one, many := with(b.cluster, 1), with(rig.StartCluster(b, rig.ClusterOptions{}), max(2, quotas))
	r := b.shortTurns(one, many)
	b.atLeast("rate ÷ that with one quota", r.pairedRatio(createsPerSecond, many.name, one.name), 0.9)
	b.atMost("writes while idle", r.worst(many.name, "writes while idle"), 0)
}

func benchLargeQuota(b *bench) {
	stored, n := b.size(50_000), b.size(1_500)
	b.cluster.ApplyFiles("deploy/crds/*.yaml")
	full := b.cluster.Namespace()
	b.cluster.Multiply(b.cluster.Create(rig.ConfigMap(full, "stored"+rig.First)), stored)
	d := startAdmitting(b, b.cluster)
	fullQuota := enforceCount(b, b.cluster, full)

	turn := func(t rig.T, c *rig.Cluster, namespace string, quota *rig.Object) figures {
		measured := admit(t, c, d, namespace, n, manyClients)
		d.WaitMetric(0, "tidemark_quota_reserved")
		encoded, err := json.Marshal([]any{c.Get(quota), c.List("tidemark.dev/v1alpha1", "QuantityLedger", namespace)})
		rig.Must(t, err)
		measured["quota and ledger KiB"] = float64(len(encoded)) / kib
		return measured
	}
	// One turn's rate varies by a fifth, and the target is a tenth away: it takes about thirty pairs to tell.
	b.rounds *= 11
	r := b.turns(
		contender{"50,000 counted", func(t rig.T, c *rig.Cluster) figures { return turn(t, c, full, fullQuota) }},
		contender{"none counted", func(t rig.T, c *rig.Cluster) figures {
			namespace := c.Namespace()
			return turn(t, c, namespace, enforceCount(t, c, namespace))
		}},
	)
	b.atLeast("rate ÷ that with none counted", r.pairedRatio(createsPerSecond, "50,000 counted", "none counted"), 0.9)
	b.atMost("KiB of quota and ledger", r.worst("50,000 counted", "quota and ledger KiB"), 8)
}

func startAdmitting(t rig.T, c *rig.Cluster) *rig.Daemon {
	return startAdmittingWith(t, c, rig.DaemonOptions{Config: "{}"})
}

func startAdmittingWith(t rig.T, c *rig.Cluster, options rig.DaemonOptions) *rig.Daemon {
	address := rig.Address(t)
	// Clean-ups run in reverse, so this one follows the daemon's end.
	t.Cleanup(func() {
		deleteAtEnd(t, c, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/tidemark")
	})
	options.Args = []string{"--webhook.listen-address=" + address, "--webhook.url=https://" + address, "--webhook.drain=0s"}
	return c.Daemon(options)
}

func countQuota(t rig.T, namespace string) *rig.Object {
	return rig.Parse(t, "{apiVersion: tidemark.dev/v1alpha1, kind: CustomQuota, metadata: {name: count, namespace: %s}, spec: {limit: 1M, sources: [{kind: ConfigMap, op: count}]}}", namespace)
}

func enforceCount(t rig.T, c *rig.Cluster, namespace string) *rig.Object {
	t.Cleanup(func() { deleteAtEnd(t, c, "/apis/tidemark.dev/v1alpha1/namespaces/"+namespace+"/customquotas/count") })
	return c.WaitFor(c.Create(countQuota(t, namespace)), "Ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })
}

// admit is createLoad under a Tidemark quota, and makes sure that the quota saw every create.
func admit(t rig.T, c *rig.Cluster, d *rig.Daemon, namespace string, n, clients int) figures {
	const writes, admissions = "tidemark_quota_ledger_writes_total", "tidemark_quota_admissions_total"
	before := d.Metrics()
	measured := createLoad(t, c, namespace, n, clients)
	after := d.Metrics()
	reviewed := after.Sum(admissions, "namespace="+namespace) - before.Sum(admissions, "namespace="+namespace)
	if sent := n + warmUp(n); reviewed != float64(sent) {
		t.Fatalf("the quota decided %v of %d creates", reviewed, sent)
	}
	measured["ledger writes each"] = (after.Sum(writes) - before.Sum(writes)) / reviewed
	return measured
}

// ownWrites is the API server's count of writes to quotas and ledgers.
func ownWrites(c *rig.Cluster) (writes float64) {
	requests := c.Metrics().Select("apiserver_request_total", "group=tidemark.dev", "dry_run=")
	for _, verb := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		writes += requests.Sum("apiserver_request_total", "verb="+verb)
	}
	return writes
}
