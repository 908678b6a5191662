package kcp_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

const used = "tidemark_quota_used"

func webhookFlags(t *testing.T) []string {
	address := rig.Address(t)
	return []string{"--webhook.listen-address=" + address, "--webhook.url=https://" + address, "--webhook.drain=0s"}
}

// applyQuota caps the sum of the Bids' amounts and replicas in each workspace that glob matches.
func applyQuota(c *rig.Cluster, glob string, limit int) *rig.Object {
	return c.Apply(`
apiVersion: tidemark.dev/v1alpha1
kind: GlobalCustomQuota
metadata: {name: amounts}
spec:
  limit: "%d"
  workspaces: [%q]
  sources: [{apiVersion: %[3]s, kind: Bid, path: .spec.amount}, {apiVersion: %[3]s, kind: Bid, path: .spec.replicas}]`, limit, glob, apiVersion)
}

func waitReady(c *rig.Cluster, quota *rig.Object) {
	c.WaitFor(quota, "to be ready", func(o *rig.Object) bool {
		return rig.IsTrue(o, "Ready") && rig.Field(o, "status", "observedGeneration") == rig.Field(o, "metadata", "generation")
	})
}

func bidOf(name string, amount int) *rig.Object {
	o := bid(name, "")
	o.Object["spec"] = map[string]any{"amount": int64(amount)}
	return o
}

func expectDenied(t *testing.T, what string, err error) {
	t.Helper()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "amounts") {
		t.Errorf("%s: got %v, want the quota's denial", what, err)
	}
}

func (p *provider) enforce(limit int, rules string) *rig.Daemon {
	p.ApplyFiles("deploy/crds/*.yaml")
	p.ApplyFiles("examples/kcp/quota-rbac.yaml")
	quota := applyQuota(p.Cluster, p.Path+":*", limit)
	d := p.daemon(p.scope("bids")+rules, append(webhookFlags(p.t), "--leader-elect")...)
	waitReady(p.Cluster, quota)
	return d
}

// waitEnforced waits until the workspace's shard has loaded the webhooks, which reach it through kcp's cache.
func waitEnforced(t *testing.T, w *rig.Workspace) {
	rig.Until(t, func() error {
		_, err := w.Client(bid("", "")).Create(t.Context(), bidOf("huge", 1000), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsForbidden(err) {
			return fmt.Errorf("a dry run over the limit in %s: %w", w.Path, err)
		}
		return nil
	})
}

func TestEachWorkspaceGetsTheLimitAndCannotChargeAnother(t *testing.T) {
	p := newProvider(t)
	p.export("Bid")
	near, far, outside := p.tenant("in-near", 0), p.tenant("in-far", 1), p.tenant("out", 0)
	near.Create(bidOf("same", 4))
	d := p.enforce(10, "")
	d.WaitMetric(4, used, label(near))
	waitEnforced(t, far)

	var admitted atomic.Int32
	var clients sync.WaitGroup
	for i := range 30 {
		clients.Go(func() {
			if _, err := far.TryCreate(bidOf(fmt.Sprintf("race-%d", i), 1)); err == nil {
				admitted.Add(1)
			} else {
				expectDenied(t, "a racing create", err)
			}
		})
	}
	clients.Wait()
	if admitted.Load() != 10 {
		t.Errorf("%d of 30 racing creates passed a limit of 10", admitted.Load())
	}
	outside.Create(bidOf("same", 1000))

	// The full workspace claims to be one with room, and one with no quota.
	far.Create(bidOf("same", 0))
	for _, other := range []*rig.Workspace{near, outside} {
		_, err := far.TryPatch(bid("same", ""), forgery(other, 1))
		expectDenied(t, "a forged update", err)
		forged := bidOf("forged", 1)
		forged.SetAnnotations(map[string]string{"kcp.io/cluster": other.LogicalCluster})
		_, err = far.TryCreate(forged)
		expectDenied(t, "a forged create", err)
	}
	near.Create(bidOf("rest", 6))
	d.WaitMetric(10, used, label(near))
	d.WaitMetric(10, used, label(far))

	// Deleting makes room at once, and a new workspace can use its limit as soon as it is bound.
	near.Delete(bid("rest", ""))
	near.Create(bidOf("again", 6))
	late := p.tenant("in-late", 1)
	late.Create(bidOf("same", 10))
	_, err := late.TryCreate(bidOf("over", 1))
	expectDenied(t, "a create in a new workspace", err)
}

func TestAWorkspaceCanBeDeletedWhileTheDaemonIsDownAndItsLedgerGoes(t *testing.T) {
	p := newProvider(t)
	p.export("Bid")
	watched, missed, stays := p.tenant("in-watched", 0), p.tenant("in-missed", 1), p.tenant("in-stays", 0)
	for _, w := range []*rig.Workspace{watched, missed, stays} {
		w.Create(bidOf("same", 1))
	}
	d := p.enforce(10, "")
	waitLedgers := func(n int) {
		rig.Eventually(t, fmt.Sprintf("%d ledgers", n), func() bool { return len(p.List("tidemark.dev/v1alpha1", "QuantityLedger", "")) == n })
	}
	waitLedgers(3)
	p.Delete(watched.Object)
	waitForgotten(t, d, watched.Path)
	waitLedgers(2)

	waitEnforced(t, missed)
	d.Stop()
	if _, err := missed.TryCreate(bidOf("unreviewed", 1)); err == nil {
		t.Error("a create passed with no daemon to review it")
	}
	p.Delete(missed.Object)
	p.WaitGone(missed.Object)

	d.Restart()
	waitLedgers(1)
	d.WaitMetric(1, used)
	stays.Create(bidOf("more", 9))
}

func TestNeitherAProtectedNamespaceNorTheScaleGetsRoundAQuota(t *testing.T) {
	p := newProvider(t)
	p.export("Bid")
	near, far, outside := p.tenant("in-near", 0), p.tenant("in-far", 1), p.tenant("out", 1)
	for _, w := range []*rig.Workspace{near, far, outside} {
		w.Create(rig.Parse(t, "{apiVersion: %s, kind: Bid, metadata: {namespace: default, name: same}, spec: {replicas: 1}}", apiVersion))
	}
	d := p.enforce(10, "")
	waitEnforced(t, far)

	far.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}")
	hidden := bidOf("hidden", 11)
	hidden.SetNamespace("kube-system")
	_, err := far.TryCreate(hidden)
	expectDenied(t, "a create in a tenant's own kube-system", err)

	scale := func(w *rig.Workspace, replicas int) error {
		_, err := w.TryPatch(bid("same", ""), fmt.Sprintf("spec: {replicas: %d}", replicas), "scale")
		return err
	}
	expectDenied(t, "a scale over the limit", scale(far, 11))
	rig.Must(t, scale(far, 10))
	rig.Must(t, scale(outside, 1000))
	d.WaitMetric(10, used, label(far))
	d.WaitMetric(1, used, label(near))
}

func TestAQuotaThatKCPCannotEnforceIsRefusedByName(t *testing.T) {
	p := newProvider(t)
	p.export("Bid", claimConfigMaps)
	p.tenant("in-a", 0, claimConfigMaps)
	p.enforce(10, "")
	for want, quota := range map[string]string{
		"ConfigMap cannot be limited on kcp": "kind: GlobalCustomQuota, metadata: {name: maps}, spec: {workspaces: ['*'], limit: '1', sources: [{kind: ConfigMap, op: count}]}",
		"say which workspaces":               "kind: GlobalCustomQuota, metadata: {name: all}, spec: {limit: '1', sources: [{apiVersion: " + apiVersion + ", kind: Bid, op: count}]}",
		"write a GlobalCustomQuota":          "kind: CustomQuota, metadata: {namespace: default, name: one}, spec: {limit: '1', sources: [{apiVersion: " + apiVersion + ", kind: Bid, op: count}]}",
	} {
		if _, err := p.TryCreate(rig.Parse(t, "{apiVersion: tidemark.dev/v1alpha1, "+quota+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}
