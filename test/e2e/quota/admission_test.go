package quota_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

func TestDenialGivesTheFiguresAndStatusShowsThem(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	c.Create(sized(ns, "before", "1Gi"))
	quota := c.enforce(ns, "limit: 4Gi, options: {emitMetricPerClaimUsage: true}, "+size)
	c.Create(sized(ns, "after", "2560Mi"))

	status := c.waitUsage(quota, "3584Mi", "0")
	c.cannotCreate(sized(ns, "more", "1Gi"), "CustomQuota "+ns+"/"+quota.GetName(), "requested 1Gi, used 3.5Gi, reserved 0, limit 4Gi; 0.5Gi short")
	if got := rig.Field(status, "status", "usage", "available"); got != "512Mi" {
		t.Errorf("available is %s, want 512Mi", got)
	}
	c.waitStatus(quota, "the largest claim first", func(o *rig.Object) bool {
		return strings.HasPrefix(rig.Field(o, "status", "claims"), "[map[apiVersion:v1 kind:ConfigMap name:after")
	})
	mentions(t, strings.Join(strings.Fields(c.Kubectl("get", "cq", "-n", ns).OK()), " "), "LIMIT USED RESERVED AVAILABLE READY", "4Gi 3584Mi 0 512Mi True")

	labels := []string{"namespace=" + ns, "quota=" + quota.GetName()}
	metrics := c.daemon.Metrics()
	for name, want := range map[string]float64{
		"limit": 4 << 30, "used": 3584 << 20, "allocated": 3584 << 20, "claim_usage": 3584 << 20,
		"reserved": 0, "reservations": 0, "ready": 1, "admissions_total": 2,
	} {
		if series := metrics.Select("tidemark_quota_"+name, labels...); len(series) == 0 || metrics.Sum("tidemark_quota_"+name, labels...) != want {
			t.Errorf("quota_%s is %v, want %v", name, series, want)
		}
	}
	_, report := c.daemon.Get("/api/v1/report")
	mentions(t, report, `"quotas"`, quota.GetName(), `"3584Mi"`)

	c.Delete(quota)
	rig.Eventually(t, "the ledger and the series to go with the quota", func() bool {
		return c.ledger(quota) == nil && !c.daemon.Metrics().Has("tidemark_quota_limit", labels...) && !c.daemon.Metrics().Has("tidemark_quota_admissions_total", labels...)
	})
	c.Create(sized(ns, "more", "1Gi"))
}

func TestSumsAreExact(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: '9007199254740993.3', "+size)
	for i, size := range []string{"0.1", "9007199254740993", "0.2"} {
		c.Create(sized(ns, numbered(ns, i).GetName(), size))
	}
	c.waitUsage(quota, "9007199254740993300m", "0")
	c.cannotCreate(sized(ns, "more", "1n"), "1n short")
}

func TestScaleCannotPassTheLimit(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, `limit: 10, scopeSelectors: [{matchLabels: {billed: "yes"}}], sources: [{apiVersion: apps/v1, kind: Deployment,
		cel: "object.spec.replicas * size(object.spec.template.spec.containers)"}]`)
	c.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s, labels: {billed: "yes"}},
		spec: {replicas: 1, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}, {name: b, image: b}]}}}}`, ns)

	scale := func(replicas string) rig.Result {
		return c.Kubectl("scale", "deployment/web", "-n", ns, "--replicas="+replicas)
	}
	mentions(t, scale("6").Output(), "Forbidden", "requested 10, used 2", "2 short")
	scale("5").OK()
	c.waitUsage(quota, "10", "0")
	scale("0").OK()
	c.waitUsage(quota, "0", "0")
}

func TestScaleOfACustomKindIsPricedAtItsOwnPath(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	c.InstallCRD(rig.CRD{APIVersion: "scale.example.org/v1", Kind: "Octopus", Plural: "octopodes", Scale: "arms"})
	quota := c.enforce(ns, "limit: 8, sources: [{apiVersion: scale.example.org/v1, kind: Octopus, path: .spec.arms}]")
	octopus := c.Apply("{apiVersion: scale.example.org/v1, kind: Octopus, metadata: {name: a, namespace: %s}, spec: {arms: 2, replicas: 2}}", ns)

	c.denied(errorOf(c.TryPatch(octopus, "spec: {replicas: 9}", "scale")), "requested 7", "1 short")
	rig.Must(t, errorOf(c.TryPatch(octopus, "spec: {replicas: 8}", "scale")))
	c.waitUsage(quota, "8", "0")
}

func TestResizeCannotPassTheLimit(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 2, sources: [{kind: Pod, path: '.spec.containers[*].resources.requests.cpu'}]")
	containers := func(cpu string) string {
		return "containers: [{name: a, image: a, resources: {requests: {cpu: " + cpu + "}}}]"
	}
	pod := c.Apply("{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: %s}, spec: {%s}}", ns, containers("500m"))
	resize := func(cpu string) rig.Result {
		return c.Kubectl("patch", "pod", pod.GetName(), "-n", ns, "--subresource=resize", "-p", `{"spec":{"containers":[{"name":"a","resources":{"requests":{"cpu":"`+cpu+`"}}}]}}`)
	}
	mentions(t, resize("3").Output(), "Forbidden", "requested 2500m", "1 short")
	resize("2").OK()
	c.waitUsage(quota, "2", "0")
}

func TestRelabellingIntoScopeIsCharged(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 1, scopeSelectors: [{matchLabels: {tier: gold}}], "+count)
	first, second := c.Create(numbered(ns, 1)), c.Create(numbered(ns, 2))
	c.Label(first, "tier", "gold")
	c.denied(errorOf(c.TryPatch(second, "metadata: {labels: {tier: gold}}")), "1 short")
	c.Label(first, "tier", "tin")
	c.Label(second, "tier", "gold")
	c.waitUsage(quota, "1", "0")
}

func TestDuplicatesDryRunsAndShortLivedObjectsKeepNobodyOut(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 2, "+count)
	existing := c.Create(rig.ConfigMap(ns, "existing"))
	duplicate := func() {
		t.Helper()
		if _, err := c.TryCreate(rig.ConfigMap(ns, "existing")); !apierrors.IsAlreadyExists(err) {
			t.Fatalf("a duplicate got %v, want AlreadyExists", err)
		}
	}
	dryRun := func(i int) error {
		return errorOf(c.Client(existing).Create(t.Context(), numbered(ns, i), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
	}
	for i := range 10 {
		duplicate()
		rig.Must(t, dryRun(i))
		c.Delete(c.Create(numbered(ns, i)))
	}
	c.Create(rig.ConfigMap(ns, "last"))
	duplicate()
	c.denied(dryRun(0), "1 short")
	c.waitUsage(quota, "2", "0")
}

func TestOverTheLimitAllButGrowthPasses(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 10, "+size)
	large, held := c.Create(sized(ns, "large", "6")), c.Create(sized(ns, "held", "4"))
	c.Patch(held, "metadata: {finalizers: [example.org/hold]}")
	c.edit(quota, "limit: 0")
	c.waitStatus(quota, "Exceeded", func(o *rig.Object) bool { return rig.IsTrue(o, "Exceeded") })

	c.denied(errorOf(c.TryPatch(large, "data: {size: '7'}")), "limit 0; 11 short")
	c.Create(rig.ConfigMap(ns, "free"))
	c.Patch(large, "data: {size: '5'}")
	c.Label(large, "any", "label")
	c.Delete(held)
	c.denied(errorOf(c.TryPatch(held, "data: {size: '9'}")), "requested 5")
	c.Patch(held, "metadata: {finalizers: null}")
	c.Delete(large)
	if rig.IsTrue(c.waitUsage(quota, "0", "0"), "Exceeded") {
		t.Error("the quota is still Exceeded")
	}
	c.edit(quota, "limit: 1")
	c.Create(sized(ns, "small", "1"))
}

func TestDeleteThenCreateAtTheLimitPasses(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 1, "+count)
	last := c.Create(numbered(ns, 0))
	for i := range 30 {
		c.Delete(last)
		last = c.Create(numbered(ns, i/2))
	}

	c.Patch(last, "metadata: {finalizers: [example.org/hold]}")
	c.Delete(last)
	c.cannotCreate(rig.ConfigMap(ns, "next"), "used 1")
	c.Patch(last, "metadata: {finalizers: null}")
	c.waitUsage(quota, "0", "0")
	c.Create(rig.ConfigMap(ns, "next"))
}

func TestGeneratedNamesAndDeletedCollectionsAreFollowed(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 3, "+count)
	generated := rig.Parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-, namespace: %s}}", ns)
	for range 3 {
		if got := burst(5, 5, func(int) error { return errorOf(c.TryCreate(generated.DeepCopy())) }); got.stored != 3 || got.denied != 2 {
			t.Fatalf("got %+v, want 3 stored and 2 denied", got)
		}
		rig.Must(t, c.Client(generated).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	c.waitUsage(quota, "0", "0")
}

func TestExplainListsTheQuotasThatAnObjectCountsAgainst(t *testing.T) {
	c := use(t)
	tenant := rig.UniqueName("tenant")
	ns := c.Namespace("tenant=" + tenant)
	c.Create(sized(ns, "a", "1Gi"))
	global := c.Create(c.quota("", "limit: 4Gi, enforcement: Warn, namespaceSelectors: [{matchLabels: {tenant: %s}}], "+size, tenant))
	failing := c.Create(c.quota(ns, "limit: 1, sources: [{kind: ConfigMap, cel: object.data.absent}]"))
	elsewhere := c.Create(c.quota("", "limit: 1, namespaceSelectors: [{matchLabels: {tenant: not-%s}}], "+count, tenant))
	outOfScope := c.Create(c.quota(ns, "limit: 1, scopeSelectors: [{matchLabels: {a: b}}], "+count))

	said := c.Tidemark("", "explain", "cm/a", "-n", ns).OK()
	mentions(t, said, "GlobalCustomQuota "+global.GetName()+": 1Gi of a limit of 4Gi (Warn)", failing.GetName()+": 0 of a limit of 1; the expression")
	if strings.Contains(said, elsewhere.GetName()+":") || strings.Contains(said, outOfScope.GetName()+":") {
		t.Errorf("a quota that does not count the object is listed: %s", said)
	}
}

func TestWhenOneQuotaDeniesTheOtherHoldsNothing(t *testing.T) {
	c := use(t)
	tenant := rig.UniqueName("tenant")
	ns, other := c.Namespace("tenant="+tenant), c.Namespace("tenant="+tenant)
	wide := c.enforce("", "limit: 20, namespaceSelectors: [{matchLabels: {tenant: %s}}], "+count, tenant)
	narrow := c.enforce(ns, "limit: 5, "+count)

	// Racing requests all see room in both, and so take it in the first before the second denies.
	got := burst(32, 16, func(i int) error { return errorOf(c.TryCreate(numbered(ns, i))) })
	if got.stored != 5 || got.denied != 27 {
		t.Fatalf("got %+v, want 5 stored and 27 denied", got)
	}
	if got := burst(20, 4, func(i int) error { return errorOf(c.TryCreate(numbered(other, i))) }); got.stored != 15 || got.denied != 5 {
		t.Fatalf("the other namespace got %+v, want all the remaining 15", got)
	}
	c.waitUsage(wide, "20", "0")
	c.waitUsage(narrow, "5", "0")
	if _, err := c.TryCreate(rig.ConfigMap(other, "more")); err == nil || strings.Contains(err.Error(), ns) {
		t.Errorf("want a denial that names no other namespace, got %v", err)
	}
}

func TestRacersForTheLastRoomInTwoQuotasNeverBothLose(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	c.enforce(ns, "limit: 1, "+count)
	c.enforce(ns, "limit: 1, "+size)
	for round := range 30 {
		var winner atomic.Pointer[rig.Object]
		got := burst(8, 8, func(i int) error {
			time.Sleep(time.Duration(i*(round%5)) * time.Millisecond) // some arrive when only one quota has seen the delete
			created, err := c.TryCreate(sized(ns, rig.UniqueName("racer"), "1"))
			if err == nil {
				winner.Store(created)
			}
			return err
		})
		if got.stored != 1 || got.denied != 7 {
			t.Fatalf("round %d: got %+v, want 1 stored and 7 denied", round, got)
		}
		c.Delete(winner.Load())
	}
}

func TestWarnAndAuditAllow(t *testing.T) {
	c := use(t)
	for enforcement, warns := range map[string]bool{"Warn": true, "Audit": false} {
		ns := c.Namespace()
		quota := c.enforce(ns, "limit: 1, enforcement: %s, "+count, enforcement)
		if result := c.Kubectl("create", "configmap", "a", "-n", ns); result.Code != 0 || result.Stderr != "" {
			t.Errorf("%s within the limit: %s", enforcement, result.Output())
		}
		result := c.Kubectl("create", "configmap", "b", "-n", ns)
		if result.Code != 0 || strings.Contains(result.Stderr, "limit 1; 1 short") != warns {
			t.Errorf("%s past the limit: %s", enforcement, result.Output())
		}
		c.waitStatus(quota, "Exceeded", func(o *rig.Object) bool { return rig.IsTrue(o, "Exceeded") })
		c.daemon.WaitMetric(1, "tidemark_quota_admissions_total", "namespace="+ns, "result=exceeded")

		c.edit(quota, "enforcement: Deny")
		c.cannotCreate(rig.ConfigMap(ns, "c"), "2 short")
	}
}

func TestSubActsWithinOneObject(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 5, sources: [{kind: ConfigMap, path: .data.size}, {kind: ConfigMap, op: sub, path: .data.credit}, {kind: Secret, op: count}]")
	withCredit := func(name, size, credit string) *rig.Object {
		return rig.Parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {size: %q, credit: %q}}", name, ns, size, credit)
	}
	c.Create(withCredit("net", "7", "3"))
	c.Create(withCredit("rich", "1", "100"))
	c.Create(rig.Ref("v1", "Secret", ns, "one"))
	c.waitUsage(quota, "5", "0")
	c.cannotCreate(rig.Ref("v1", "Secret", ns, "two"), "1 short")
}

func TestProtectedAndExemptNamespacesHaveNoQuota(t *testing.T) {
	c := use(t)
	tenant := rig.UniqueName("tenant")
	quota := c.enforce("", "limit: 0, namespaceSelectors: [{matchLabels: {tenant: %s}}], "+count, tenant)
	for _, ns := range []string{"cni", "infra-dns"} {
		c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {tenant: %s}}}", ns, tenant)
		c.waitReason(c.Create(c.quota(ns, "limit: 0, "+count)), "ExemptNamespace")
		c.Create(rig.ConfigMap(ns, tenant))
	}
	c.cannotCreate(rig.ConfigMap(c.Namespace("tenant="+tenant), "a"), "used 0")
	c.waitUsage(quota, "0", "0")
}

func TestForecastSaysWhatExpiryWillFree(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 10, "+size)
	first, second := time.Date(2040, 1, 2, 14, 5, 0, 0, time.UTC), time.Date(2040, 1, 3, 9, 0, 0, 0, time.UTC)
	c.Create(sized(ns, "stays", "3"))
	c.Annotate(c.Create(sized(ns, "first", "4")), "tidemark.dev/expires", rig.Timestamp(first))
	later := c.Annotate(c.Create(sized(ns, "second", "3")), "tidemark.dev/expires", rig.Timestamp(second))

	c.waitStatus(quota, "a forecast", func(o *rig.Object) bool { return rig.Field(o, "status", "forecast", "total") == "7" })
	c.cannotCreate(sized(ns, "a", "2"), "2 short; 4 will be freed by expiry at 2040-01-02 14:05 UTC")
	c.cannotCreate(sized(ns, "a", "5"), "5 short; 7 will be freed by expiry at 2040-01-03 09:00 UTC")
	c.cannotCreate(sized(ns, "a", "8"), "8 short; expiry will free only 7")
	c.daemon.WaitMetric(float64(first.Unix()), "tidemark_quota_next_expiry_timestamp_seconds", "namespace="+ns)
	mentions(t, c.Tidemark("", "explain", "cm/first", "-n", ns).OK(), "CustomQuota "+ns+"/"+quota.GetName()+": 4 of a limit of 10")

	c.Annotate(later, "tidemark.dev/keep", "true")
	c.daemon.WaitMetric(4, "tidemark_quota_expiring", "namespace="+ns)
}
