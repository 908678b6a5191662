package quota_test

import (
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

func namespace(name string) *rig.Object { return rig.Ref("v1", "Namespace", "", name) }

func TestANamespaceTakesItsUsageAlong(t *testing.T) {
	c := use(t)
	red, blue := rig.UniqueName("red"), rig.UniqueName("blue")
	reds := c.enforce("", "limit: 5, namespaceSelectors: [{matchLabels: {team: %s}}], "+size, red)
	blues := c.enforce("", "limit: 2, namespaceSelectors: [{matchExpressions: [{key: team, operator: In, values: [%s]}, {key: x, operator: DoesNotExist}]}], "+size, blue)
	moving, staying := c.Namespace("team="+red), c.Namespace("team="+red)
	content := c.Create(sized(moving, "a", "3"))
	c.Create(sized(staying, "a", "2"))
	c.cannotCreate(sized(c.Namespace("team="+red), "a", "1"), "1 short")

	c.Label(namespace(moving), "team", blue)
	c.waitUsage(reds, "2", "0")
	if !rig.IsTrue(c.waitUsage(blues, "3", "0"), "Exceeded") {
		t.Error("the quota that gained the namespace is not Exceeded")
	}
	c.cannotCreate(sized(moving, "b", "1"), blues.GetName())
	c.DeleteNamespace(moving, content)
	c.waitUsage(blues, "0", "0")
}

func TestEditingSourcesUnderLoadNeverAdmitsByTheOldCount(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	// Each object counts 1 now and 10 afterwards, when the first 100 are far too many.
	quota := c.enforce(ns, "limit: 900, "+count)
	c.CreateMany(100, func(i int) *rig.Object { return sized(ns, numbered(ns, i).GetName(), "10") })

	var stop, edited atomic.Bool
	var clients sync.WaitGroup
	var denials atomic.Int64
	for range 4 {
		clients.Go(func() {
			for !stop.Load() {
				afterEdit := edited.Load()
				created, err := c.TryCreate(sized(ns, rig.UniqueName("load"), "10"))
				switch {
				case err == nil && afterEdit:
					t.Error("a create was admitted after the edit was observed")
				case err == nil:
					c.Delete(created)
				case apierrors.IsForbidden(err) && !undecided(err):
					denials.Add(1)
				default:
					t.Errorf("a create failed: %v", err)
				}
			}
		})
	}
	defer clients.Wait()
	defer stop.Store(true)
	c.daemon.WaitMetricAtLeast(130, "tidemark_quota_admissions_total", "namespace="+ns, "result=allowed")
	c.waitStatus(c.Patch(quota, "spec: {"+size+"}"), "the edit to be observed", func(*rig.Object) bool { return true })
	edited.Store(true)
	c.waitReason(quota, "Enforcing")
	rig.Eventually(t, "denials by the new count", func() bool { return denials.Load() >= 20 })
	stop.Store(true)
	clients.Wait()
	c.waitUsage(quota, "1k", "0")

	c.Label(rig.ConfigMap(ns, "n0"), "tier", "gold")
	c.edit(quota, "scopeSelectors: [{matchLabels: {tier: gold}}]")
	c.waitUsage(quota, "10", "0")
}

func TestAQuotaWaitsForItsKind(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.Create(c.quota(ns, "limit: 3, sources: [{apiVersion: late.example.org/v1, kind: Crate, path: .spec.size}, {kind: ConfigMap, op: count}]"))
	waiting := c.waitReason(quota, "WaitingForKind")
	mentions(t, ready(waiting, "message"), "Crate", "install its CRD")
	c.daemon.WaitLog("Quota is not ready", quota.GetName(), "Crate")
	if rig.Field(waiting, "status", "usage") != "" || c.daemon.Metrics().Has("tidemark_quota_used", "namespace="+ns) {
		t.Error("an unknown count is shown as a figure")
	}
	// Only Enforcing says that the API server has loaded the webhook.
	rig.Eventually(t, "a refusal", func() bool {
		_, err := c.Client(rig.ConfigMap(ns, "a")).Create(t.Context(), rig.ConfigMap(ns, "a"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	})
	c.cannotCreate(rig.ConfigMap(ns, "a"), "until it has been counted")

	c.InstallCRD(rig.CRD{APIVersion: "late.example.org/v1", Kind: "Crate"})
	c.waitReason(quota, "Enforcing")
	crate := func(name, size string) *rig.Object {
		return rig.Parse(t, "{apiVersion: late.example.org/v1, kind: Crate, metadata: {name: %s, namespace: %s}, spec: {size: %s}}", name, ns, size)
	}
	c.Create(crate("a", "2.5"))
	c.cannotCreate(crate("b", "1"), "500m short")
}

func TestALostLedgerIsRebuiltBeforeAnythingGrows(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 2, "+count)
	first := c.Create(numbered(ns, 0))
	c.Delete(c.ledger(quota))
	c.waitReason(quota, "Rebuilding")
	c.Label(first, "any", "label")
	c.waitReason(quota, "Enforcing")
	c.Create(numbered(ns, 1))
	c.cannotCreate(numbered(ns, 2), "1 short")
}

func TestAKindIsCountedInWhicheverVersionItIsWritten(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	const schema = "served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	c.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: jars.versions.example.org},
		spec: {group: versions.example.org, scope: Namespaced, names: {kind: Jar, plural: jars},
		versions: [{name: v1, storage: true, %s}, {name: v2, storage: false, %[1]s}]}}`, schema)
	c.enforce(ns, "limit: 5, sources: [{apiVersion: versions.example.org/v1, kind: Jar, path: .spec.size}]")
	c.enforce(ns, "limit: 1, sources: [{apiVersion: versions.example.org/v2, kind: Jar, op: count}]")
	jar := func(version, name string, size int) *rig.Object {
		return rig.Parse(t, "{apiVersion: versions.example.org/%s, kind: Jar, metadata: {name: %s, namespace: %s}, spec: {size: %d}}", version, name, ns, size)
	}
	first := c.Create(jar("v2", "a", 4))
	c.denied(errorOf(c.TryPatch(first, "spec: {size: 6}")), "limit 5")
	c.cannotCreate(jar("v1", "b", 1), "limit 1")
}
