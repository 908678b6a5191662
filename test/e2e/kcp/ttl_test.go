package kcp_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func label(w *rig.Workspace) string { return "cluster=" + w.Path }

func TestRulesReachEveryShardAndOnlyWorkspacesInScope(t *testing.T) {
	p := newProvider(t)
	p.export("Bid")
	// It starts before any shard has a consumer.
	d := p.daemon(p.scope("bids")+bidRule, "--leader-elect")
	d.WaitMetric(0, "tidemark_clusters")
	first, outside := p.tenant("in-first", 0), p.tenant("out", 0)
	outside.Create(bid("same", "0s"))
	first.Create(bid("same", "1h"))
	d.WaitMetric(1, tracked, label(first))

	other := p.tenant("in-other-shard", 1)
	other.WaitGone(other.Create(bid("same", "0s")))
	goroutines := d.Goroutines()
	for _, w := range []*rig.Workspace{p.tenant("in-second", 0), p.tenant("in-third", 1)} {
		w.WaitGone(w.Create(bid("same", "0s")))
		d.WaitMetric(1, deleted, label(w))
	}
	d.WaitMetric(4, "tidemark_cluster_up")
	d.WaitMetric(1, "tidemark_rule_ready")
	rig.Eventually(t, "no more goroutines, and so watches, than with two workspaces", func() bool { return d.Goroutines() <= goroutines })

	// A tenant cannot bring its workspace into scope, or take it out.
	_, _ = outside.TryPatch(binding("Bid"), fmt.Sprintf("metadata: {annotations: {kcp.io/path: %q}}", first.Path))
	_, _ = first.TryPatch(binding("Bid"), fmt.Sprintf("metadata: {annotations: {kcp.io/path: %q}}", outside.Path))
	first.WaitGone(first.Create(bid("after", "0s")))
	if !first.Exists(bid("same", "")) || !outside.Exists(bid("same", "")) {
		t.Error("a namesake that is not due, or not in scope, was deleted")
	}
}

func TestPlanAndOnceCoverTheWorkspacesButNotTheProvider(t *testing.T) {
	p := newProvider(t)
	p.export("Bid")
	tenants := []*rig.Workspace{p.tenant("in-a", 0), p.tenant("in-b", 1)}
	p.bind(p.Workspace, "Bid")
	p.Create(bid("providers-own", "0s"))
	for _, w := range tenants {
		w.Create(bid("same", "0s"))
	}
	run := func(command string) string {
		return rig.Tidemark(t, rig.DaemonOptions{Config: p.scope("bids") + bidRule, Kubeconfig: p.kubeconfig, Args: []string{command}}).OK()
	}
	plan := run("plan")
	run("once")
	for _, w := range tenants {
		if !strings.Contains(plan, w.Path) || w.Exists(bid("same", "")) {
			t.Errorf("%s was missed; the plan was:\n%s", w.Path, plan)
		}
	}
	if !p.Exists(bid("providers-own", "")) {
		t.Error("the provider's workspace is not in scope, yet its Bid was deleted")
	}
}

func TestADeletedOrUnboundWorkspaceIsLetGo(t *testing.T) {
	p := newProvider(t)
	p.export("Bid", claimLogicalClusters)
	claimed, unclaimed := p.tenant("in-claimed", 0, claimLogicalClusters), p.tenant("in-unclaimed", 0)
	rejects, unbinds := p.tenant("in-rejects", 0, claimLogicalClusters), p.tenant("in-unbinds", 1)
	for _, w := range []*rig.Workspace{claimed, unclaimed, rejects, unbinds} {
		w.Create(bid("same", "1h"))
	}
	d := p.daemon(p.scope("bids") + bidRule)
	d.WaitMetric(4, tracked)

	// The finalizer keeps the binding, so only the LogicalCluster can tell of this deletion.
	held := claimed.Get(binding("Bid"))
	claimed.Patch(held, "metadata: {finalizers: [%s, example.org/hold]}", strings.Join(held.GetFinalizers(), ", "))
	p.Delete(claimed.Object)
	p.Delete(unclaimed.Object)
	unbinds.Delete(binding("Bid"))
	rejects.Patch(binding("Bid"), "spec: {permissionClaims: %s}", claimList([]string{claimLogicalClusters}, ", selector: {matchAll: true}, state: Rejected"))
	for _, w := range []*rig.Workspace{claimed, unclaimed, unbinds} {
		waitForgotten(t, d, w.Path)
	}
	rejects.WaitGone(rejects.Create(bid("due", "0s")))
	d.WaitMetric(1, "tidemark_clusters")

	p.WaitGone(unclaimed.Object)
	again := p.tenant("in-unclaimed", 1)
	again.WaitGone(again.Create(bid("same", "0s")))
	d.WaitMetric(1, deleted, label(again))
	d.WaitMetric(1, "tidemark_rule_ready")
}

func TestEachExportServesItsOwnKindsAndWhatNoneOffersIsNamed(t *testing.T) {
	p := newProvider(t)
	p.export("Bid")
	p.export("Ask", claimNamespaces)
	w, unclaimed := p.tenant("in-both", 0), p.kcp.CreateWorkspace(t, p.Path, "in-unclaimed", 0)
	p.bind(w, "Ask", claimNamespaces)
	p.bind(unclaimed, "Ask")
	ask := rig.Ref(apiVersion, "Ask", "default", "same")
	unclaimed.Create(ask)
	d := p.daemon(p.scope("bids, asks, absent") + fmt.Sprintf(`
ttl:
  - {name: asks, apiVersion: %[1]s, kind: Ask, namespaceSelector: "!keep", matchAll: true, after: 0s}
  - {name: bids, apiVersion: %[1]s, kind: Bid}
  - {name: jobs, preset: job}`, apiVersion))
	w.WaitGone(w.Create(bid("same", "0s")), w.Create(ask))
	d.WaitMetric(1, "tidemark_rule_ready", "rule=bids")
	d.WaitMetric(1, "tidemark_rule_ready", "rule=asks")
	d.WaitMetric(0, "tidemark_rule_ready", "rule=jobs")
	d.WaitLog("rule=jobs", "Job")
	d.WaitLog("APIExportEndpointSlice", "absent")
	d.WaitMetric(1, "tidemark_fleet_problems")
	if !unclaimed.Exists(ask) {
		t.Error("an object went although its namespace's labels are hidden")
	}
	if lines := d.LogLines("level=ERROR", "rule=bids"); len(lines) > 0 {
		t.Errorf("a kind that another export serves is no fault: %s", lines[0])
	}

	selecting := p.daemon(p.scope("bids") + "ttl: [{name: selecting, apiVersion: " + apiVersion + ", kind: Bid, namespaceSelector: a=b}]")
	selecting.WaitLog("rule=selecting", "claim")
	selecting.WaitMetric(0, "tidemark_rule_ready")
}

func TestClaimsOpenATenantsOwnKindsAndEvents(t *testing.T) {
	p := newProvider(t)
	p.export("Bid", claimConfigMaps, claimEvents)
	accepts, declines := p.tenant("in-accepts", 0, claimConfigMaps, claimEvents), p.tenant("in-declines", 0)
	due := rig.ConfigMap("default", "due")
	due.SetAnnotations(map[string]string{"tidemark.dev/ttl": "0s"})
	declines.Create(due)
	d := p.daemon(p.scope("bids") + `
ttl:
  - {name: maps, apiVersion: v1, kind: ConfigMap}
  - {name: bids, apiVersion: ` + apiVersion + `, kind: Bid, notifyBefore: 2h}`)
	accepts.WaitGone(accepts.Create(due))
	soon := accepts.Create(bid("soon", "1h"))
	rig.Eventually(t, "a warning", func() bool { return len(accepts.Events(soon)) > 0 })
	declines.Create(bid("soon", "1h"))
	d.WaitLog("Cannot raise Events")
	if !declines.Exists(due) {
		t.Error("a ConfigMap went although its workspace has not accepted the claim")
	}
}

// After a hundred deletions in a row, a watch asks for metadata in protobuf. That must still name the workspace.
func TestAMassDeletionLeavesNamesakesInOtherWorkspacesTracked(t *testing.T) {
	const count = 150
	p := newProvider(t)
	p.export("Bid", claimConfigMaps)
	emptied, other := p.tenant("in-emptied", 0, claimConfigMaps), p.tenant("in-other", 0, claimConfigMaps)
	d := p.daemon(p.scope("bids") + `
ttl:
  - {name: ConfigMap, apiVersion: v1, kind: ConfigMap, when: 'object.data.state == "done"'}
  - {name: Bid, apiVersion: ` + apiVersion + `, kind: Bid, when: 'object.data.state == "done"'}`)
	for kind, version := range map[string]string{"ConfigMap": "v1", "Bid": apiVersion} {
		object := func(name any, ttl string) *rig.Object {
			return rig.Parse(t, `{apiVersion: %s, kind: %s, data: {state: done},
				metadata: {namespace: default, name: n%v, annotations: {tidemark.dev/ttl: %s}}}`, version, kind, name, ttl)
		}
		rule := "rule=" + kind
		for i := range count {
			emptied.Create(object(i, "1h"))
			other.Create(object(i, "1h"))
		}
		d.WaitMetric(2*count, tracked, rule)
		for i := range count {
			emptied.Delete(object(i, "1h"))
		}
		d.WaitMetric(0, tracked, rule, label(emptied))
		// Only a watch that is back at whole objects finds this one done.
		other.WaitGone(other.Create(object("due", "0s")))
		d.WaitMetric(count, tracked, rule, label(other))
	}
	if failed := d.Metric("tidemark_errors_total", "reason=watch"); failed > 0 {
		t.Errorf("%v watches failed", failed)
	}
}

func TestAFrozenShardDelaysNoOtherAndRejoins(t *testing.T) {
	p := newSoleProvider(t)
	p.export("Bid")
	near, far := p.tenant("in-near", 0), p.tenant("in-far", 1)
	d := p.enforce(10, bidRule)
	d.WaitMetric(2, "tidemark_cluster_up")
	waitEnforced(t, near)
	frozen := p.kcp.Shards[1]
	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Signal(syscall.SIGCONT)
	d.WaitMetric(0, "tidemark_cluster_up", label(far))

	// The rig's front proxy asks every shard about a logical cluster's name, but not about a path.
	direct := p.kcp.Workspace(t, near.Path)
	direct.WaitGone(direct.Create(bid("due", "0s")))
	direct.Create(bidOf("all", 10))
	_, err := direct.TryCreate(bidOf("over", 1))
	expectDenied(t, "a create beside a frozen shard", err)
	if ledgers := p.kcp.Workspace(t, p.Path).List("tidemark.dev/v1alpha1", "QuantityLedger", ""); len(ledgers) != 2 {
		t.Errorf("%d ledgers, want the frozen shard's workspace to keep its own", len(ledgers))
	}

	frozen.Signal(syscall.SIGCONT)
	d.WaitMetric(2, "tidemark_cluster_up")
	far.WaitGone(far.Create(bid("due", "0s")))
}
