package quota_test

import (
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// These steps disturb the daemon, so they take turns on an installation of their own.
func TestUnderFaults(t *testing.T) {
	t.Parallel()
	in := install(t, rig.DaemonOptions{})
	for _, step := range []struct {
		name string
		run  func(*testing.T, *installation)
	}{
		{"a create rejected later is released at expiry, but not while the watch is broken", rejectedCreateExpires},
		{"failed and unanswered ledger writes are retried unseen", ledgerWritesAreRetried},
		{"many quotas share one watch and are idle without writing", manyQuotasShareOneWatch},
		{"with the daemon dead, what no quota covers works, and is counted on its return", daemonDies},
		{"a dry run writes nothing", dryRunWritesNothing},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, in.with(t)) })
	}
}

func rejectedCreateExpires(t *testing.T, c *installation) {
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 1, "+count)
	// ResourceQuota is the one admission step that follows webhooks.
	builtIn := c.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: %s}, spec: {hard: {configmaps: '0'}}}", ns)
	c.SetStatus(builtIn, "{hard: {configmaps: '0'}, used: {configmaps: '0'}}")

	watches := rig.Match{Verb: "watch", Resource: "configmaps"}
	heal := c.proxy.Inject(watches, rig.Fault{Status: http.StatusInternalServerError})
	c.proxy.CutWatches(watches)
	c.waitReason(quota, "SourceUnavailable")
	c.cannotCreate(rig.ConfigMap(ns, "rejected"), "exceeded quota: none")
	c.waitUsage(quota, "0", "1")
	rig.Consistently(t, 6*time.Second, "the room to stay reserved", func() bool { return rig.Field(c.ledger(quota), "status", "reserved") == "1" })

	heal()
	c.Delete(builtIn)
	c.waitUsage(quota, "0", "0")
	c.Create(rig.ConfigMap(ns, "accepted"))
}

func ledgerWritesAreRetried(t *testing.T, c *installation) {
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 10, "+count)
	var writes atomic.Int64
	defer c.proxy.Hook(func(r rig.Request) *rig.Fault {
		if r.Resource != "quantityledgers" || r.Verb != "update" {
			return nil
		}
		return []*rig.Fault{nil, {LoseReply: true}, nil, {Status: http.StatusInternalServerError}, nil, {Status: http.StatusTooManyRequests}}[writes.Add(1)%6]
	})()
	if got := burst(20, 2, func(i int) error { return errorOf(c.TryCreate(numbered(ns, i))) }); got.stored != 10 || got.denied != 10 {
		t.Errorf("got %+v, want 10 stored and 10 denied", got)
	}
	c.waitUsage(quota, "10", "0")
	c.daemon.WaitMetricAtLeast(1, "tidemark_quota_ledger_writes_total", "result=error")
}

func manyQuotasShareOneWatch(t *testing.T, c *installation) {
	const quotas, spec = 30, "limit: 1, sources: [{kind: Secret, path: .metadata.annotations.size}]"
	c.enforce(c.Namespace(), spec)
	c.enforce(c.Namespace(), spec)
	lists := c.proxy.Count(rig.Match{Verb: "list", Resource: "secrets"})
	var created []*rig.Object
	for range quotas {
		created = append(created, c.Create(c.quota(c.Namespace(), spec)))
	}
	for _, quota := range created {
		c.waitReason(quota, "Enforcing")
	}
	if more := c.proxy.Count(rig.Match{Verb: "list", Resource: "secrets"}) - lists; more > 0 {
		t.Errorf("%d further quotas caused %d lists", quotas, more)
	}
	rig.Eventually(t, "one watch", func() bool { return c.proxy.Watches(rig.Match{Verb: "watch", Resource: "secrets"}) == 1 })

	c.proxy.Forget()
	c.Create(rig.Ref("v1", "Secret", created[0].GetNamespace(), "counts-nothing"))
	rig.Consistently(t, 3*time.Second, "no write while idle", func() bool { return c.proxy.Count(rig.Match{Verb: "update", Group: "tidemark.dev"}) == 0 })
}

func daemonDies(t *testing.T, c *installation) {
	covered, leaving, doomed := c.Namespace("tenant=a"), c.Namespace("tenant=a"), c.Namespace("tenant=a")
	joining, advised, pods := c.Namespace(), c.Namespace(), c.Namespace()
	quota := c.enforce("", "limit: 100, namespaceSelectors: [{matchLabels: {tenant: a}}], "+size)
	c.enforce(advised, "limit: 0, enforcement: Warn, "+count)
	c.enforce(pods, "limit: 0, sources: [{kind: Pod, op: count}]")
	held, plain := c.Create(sized(covered, "held", "1")), c.Create(sized(covered, "plain", "2"))
	c.Patch(held, "metadata: {finalizers: [example.org/hold]}")
	c.Create(sized(leaving, "a", "4"))
	content := c.Create(sized(doomed, "a", "8"))
	c.waitUsage(quota, "15", "0")

	c.daemon.Kill()
	if _, err := c.TryCreate(sized(covered, "new", "1")); err == nil {
		t.Error("a Deny quota did not fail closed")
	}
	c.Create(rig.Pod(covered, "another-kind"))
	c.Create(rig.ConfigMap(pods, "another-kind"))
	c.Create(rig.ConfigMap(advised, "only-advised"))
	c.Create(sized(joining, "another-namespace", "16"))
	c.Delete(plain)
	c.Delete(held)
	if _, err := c.TryPatch(held, "data: {size: '1000'}"); err == nil {
		t.Error("a terminating object could grow unreviewed")
	}
	c.Patch(held, "metadata: {finalizers: null}")
	c.WaitGone(held)
	c.DeleteNamespace(doomed, content)
	c.Label(namespace(leaving), "tenant", "b")
	c.Label(namespace(joining), "tenant", "a")
	malformed := c.Create(c.quota(joining, "limit: 1, sources: [{kind: ConfigMap, path: '.data['}]"))

	c.daemon.Restart()
	c.waitUsage(quota, "16", "0")
	mentions(t, ready(c.waitReason(malformed, "InvalidSpec"), "message"), "spec.sources[0].path")
	c.Label(malformed, "any", "label")
	c.Create(sized(joining, "more", "84"))
	c.cannotCreate(sized(covered, "more", "1"), "1 short")
	c.edit(malformed, size)
	c.waitUsage(malformed, "100", "0")
}

func dryRunWritesNothing(t *testing.T, c *installation) {
	proxy, address := c.Proxy(), rig.Address(t)
	d := c.Daemon(rig.DaemonOptions{Kubeconfig: proxy.Kubeconfig, Args: append(webhookFlags(address, address), "--dry-run")})
	d.WaitLog("enforces no quota")
	rig.Consistently(t, time.Second, "no write", func() bool { return proxy.Count(rig.Match{Writes: true}) == 0 })
}

func TestTwoReplicas(t *testing.T) {
	t.Parallel()
	in := &installation{Cluster: startCluster(t), t: t}
	balancer := rig.StartBalancer(t)
	start := func() (d *rig.Daemon, remove func()) {
		address := rig.Address(t)
		d = in.Daemon(rig.DaemonOptions{Config: "{}", Args: append(webhookFlags(address, balancer.Address), "--leader-elect")})
		return d, balancer.Add(address)
	}
	leader, _ := start()
	leader.WaitLog("Leading")
	standby, _ := start()
	// An API server keeps its connections, so two of them are surer to reach both replicas.
	servers := []*rig.Cluster{in.Cluster, in.AddAPIServer()}
	create := func(ns string, i int) error { return errorOf(servers[i%2].TryCreate(numbered(ns, i))) }
	decisions := func(d *rig.Daemon, ns string) float64 {
		return d.Metric("tidemark_quota_admissions_total", "namespace="+ns)
	}

	// enforce returns a namespace whose quota both API servers send to the webhook, and not to the same replica.
	enforce := func(c *installation, limit int) (string, *rig.Object) {
		ns := c.Namespace()
		quota := c.enforce(ns, "limit: 0, "+count)
		rig.Until(c.t, func() error {
			before := []float64{decisions(leader, ns), decisions(standby, ns)}
			for i := range servers {
				if err := create(ns, i); err == nil {
					c.Delete(numbered(ns, i))
					return errors.New("an API server does not call the webhook yet")
				}
			}
			if decisions(leader, ns) == before[0] || decisions(standby, ns) == before[1] {
				c.enforce(c.Namespace(), "limit: 0, "+count) // a changed configuration makes them connect again
				return errors.New("both API servers reach the same replica")
			}
			return nil
		})
		c.edit(quota, "limit: %d", limit)
		c.waitUsage(quota, "0", "0")
		return ns, quota
	}

	t.Run("400 creates from 64 clients store exactly 100", func(t *testing.T) {
		c := in.with(t)
		ns, quota := enforce(c, 100)
		before := []float64{decisions(leader, ns), decisions(standby, ns)}
		got := burst(400, 64, func(i int) error { return create(ns, i) })
		if stored := len(c.List("v1", "ConfigMap", ns)); stored != 100 || got.stored != 100 || got.denied != 300 {
			t.Errorf("%d are stored; the clients got %+v", stored, got)
		}
		if decisions(leader, ns) == before[0] || decisions(standby, ns) == before[1] {
			t.Error("one replica decided all")
		}
		c.waitUsage(quota, "100", "0")
		if standby.Metrics().Has("tidemark_quota_used") {
			t.Error("the standby exports gauges, which doubles their sum")
		}
	})

	t.Run("grants leave no room unused", func(t *testing.T) {
		c := in.with(t)
		ns, quota := enforce(c, 600)
		if got := burst(600, 16, func(i int) error { return create(ns, i) }); got.stored != 600 {
			t.Errorf("got %+v, want all 600 stored", got)
		}
		c.denied(create(ns, 600), "1 short")
		c.waitUsage(quota, "600", "0")
	})

	t.Run("with the leader killed mid-burst the limit holds and the room comes back", func(t *testing.T) {
		c := in.with(t)
		ns, quota := enforce(c, 100)
		var stored atomic.Int64
		got := burst(192, 64, func(i int) error {
			err := create(ns, i)
			if err == nil && stored.Add(1) == 20 {
				leader.Kill()
			}
			return err
		})
		count := len(c.List("v1", "ConfigMap", ns))
		if count > 100 || count != got.stored {
			t.Fatalf("%d are stored; the clients got %+v", count, got)
		}
		standby.WaitLog("Leading")
		c.waitUsage(quota, strconv.Itoa(count), "0")
		rest := burst(110, 8, func(i int) error { return create(ns, 1000+i) })
		if count+rest.stored != 100 || len(rest.others) > 0 {
			t.Errorf("after %d, the clients got %+v", count, rest)
		}
	})
}
