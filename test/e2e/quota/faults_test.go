package quota_test

import (
	"fmt"
	"net/http"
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
		{"a quota is ready again when the reply to its last write was lost", lastReplyIsLost},
		{"a ledger of an unknown format is left alone", ledgerHasUnknownFormat},
		{"a namespace that no cache has yet is under its quota", namespaceIsNotCached},
		{"a scale whose parent changes meanwhile is priced again", parentChangesDuringScale},
		{"a quota that warns refuses no scale that it cannot price", warnRefusesNoScale},
		{"the scale of a kind that has no CRD is priced at its replicas", scaleHasNoCRD},
		{"many quotas share one watch and are idle without writing", manyQuotasShareOneWatch},
		{"a quota on a kind that may not be listed is refused", kindMayNotBeListed},
		{"with the daemon dead, what no quota covers works, and is counted on its return", daemonDies},
		{"a dry run writes nothing", dryRunWritesNothing},
		// This one replaces the daemon, and so comes last.
		{"a replica that lags prices by the new sources, and fails open if told to", replicaLags},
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

func lastReplyIsLost(_ *testing.T, c *installation) {
	ns := c.Namespace()
	stored := c.Create(numbered(ns, 0))
	quota := c.enforce(ns, "limit: 1, enforcement: Audit, "+count)
	failures := c.daemon.Metric("tidemark_quota_ledger_writes_total", "result=error")
	defer c.proxy.Inject(rig.Match{Verb: "update", Resource: "quantityledgers", Namespace: ns}, rig.Fault{LoseReply: true})()
	c.Delete(stored)
	c.daemon.WaitMetricAtLeast(failures+1, "tidemark_quota_ledger_writes_total", "result=error")
	c.waitUsage(quota, "0", "0")
	c.waitReason(quota, "Enforcing")
}

func ledgerHasUnknownFormat(t *testing.T, c *installation) {
	ns := c.Namespace()
	stored := c.Create(numbered(ns, 0))
	quota := c.enforce(ns, "limit: 1, enforcement: Audit, "+count)
	future := c.Patch(c.ledger(quota), "spec: {format: 2}")
	c.Delete(stored)
	mentions(t, ready(c.waitReason(quota, "LedgerUnavailable"), "message"), "format 2", "upgrade Tidemark")
	if c.ledger(quota).GetResourceVersion() != future.GetResourceVersion() {
		t.Error("the ledger was written")
	}
	c.Patch(future, "spec: {format: 1}")
	c.waitUsage(quota, "0", "0")
	c.waitReason(quota, "Enforcing")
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
	// Without the annotation, the status would gain the hint that its path finds nothing.
	c.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: counts-nothing, annotations: {size: '0'}}}", created[0].GetNamespace())
	rig.Consistently(t, 3*time.Second, "no write while idle", func() bool { return c.proxy.Count(rig.Match{Verb: "update", Group: "tidemark.dev"}) == 0 })
}

func daemonDies(t *testing.T, c *installation) {
	covered, leaving, doomed := c.Namespace("tenant=a"), c.Namespace("tenant=a"), c.Namespace("tenant=a")
	joining, advised, pods := c.Namespace(), c.Namespace(), c.Namespace()
	quota := c.enforce("", "limit: 100, namespaceSelectors: [{matchLabels: {tenant: a}}], "+size)
	c.enforce(advised, "limit: 0, enforcement: Warn, "+count)
	strict := c.enforce(pods, "limit: 0, sources: [{kind: Pod, op: count}]")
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
	malformed := c.Create(c.quota(joining, "limit: 1, enforcement: Warn, sources: [{kind: ConfigMap, path: '.data['}]"))
	misspelt := c.Create(c.quota(advised, "limit: 1, enforcement: Warn, sources: [{kind: ConfigMap, path: .date.size}]"))
	mentions(t, fmt.Sprint(errorOf(c.TryPatch(quota, "spec: {sources: [{kind: ConfigMap, path: '.data['}]}"))), "failed calling webhook")
	mentions(t, fmt.Sprint(errorOf(c.TryCreate(c.quota(joining, "limit: 1, "+count)))), "failed calling webhook")
	c.Label(quota, "any", "label")
	c.Patch(strict, "spec: {enforcement: Warn}")

	c.daemon.Restart()
	mentions(t, ready(c.waitReason(misspelt, "InvalidSpec"), "message"), `did you mean "data"?`)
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
