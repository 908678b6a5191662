package quota_test

import (
	"net/http"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

// These are steps of TestUnderFaults, in which the daemon's view is behind the API server's.

func namespaceIsNotCached(t *testing.T, c *installation) {
	quota := c.enforce("", "limit: 2, namespaceSelectors: [{matchLabels: {tenant: new}}], "+count)
	defer c.Delete(quota)
	c.Create(numbered(c.Namespace("tenant=new"), 0))
	c.waitUsage(quota, "1", "0")

	resume := c.proxy.StallWatches(rig.Match{Verb: "watch", Resource: "namespaces"})
	defer resume()
	ns := c.Namespace("tenant=new")
	heal := c.proxy.Inject(rig.Match{Verb: "get", Resource: "namespaces", Name: ns}, rig.Fault{Status: http.StatusInternalServerError})
	if _, err := c.TryCreate(numbered(ns, 0)); !undecided(err) {
		t.Errorf("in a namespace that cannot be read, a create got %v, want it to wait", err)
	}
	heal()
	c.Create(numbered(ns, 0))
	c.cannotCreate(numbered(ns, 1), "used 1, reserved 1")
	resume()
	c.waitUsage(quota, "2", "0")
}

const perContainer = `sources: [{apiVersion: apps/v1, kind: Deployment, cel: "object.spec.replicas * size(object.spec.template.spec.containers)"}]`

func (in *installation) deployment(namespace string) *rig.Object {
	return in.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s},
		spec: {replicas: 1, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`, namespace)
}

// inBackground starts a request, and returns a function that waits for its error.
func inBackground(request func() (*rig.Object, error)) func() error {
	result := make(chan error, 1)
	go func() { result <- errorOf(request()) }()
	return func() error { return <-result }
}

func parentChangesDuringScale(t *testing.T, c *installation) {
	ns := c.Namespace()
	quota, web := c.enforce(ns, "limit: 10, "+perContainer), c.deployment(ns)
	scale := func(replicas string, meanwhile func()) error {
		gate := c.proxy.Hold(rig.Match{Verb: "get", Resource: "deployments", Namespace: ns})
		defer gate.Release()
		scaled := inBackground(func() (*rig.Object, error) { return c.TryPatch(web, "spec: {replicas: "+replicas+"}", "scale") })
		gate.Wait()
		meanwhile()
		gate.Release()
		return scaled()
	}

	rig.Must(t, scale("2", func() { c.SetStatus(web, "replicas: 1") }))
	c.waitUsage(quota, "2", "0")
	c.denied(scale("6", func() {
		c.Patch(web, "spec: {template: {spec: {containers: [{name: a, image: a}, {name: b, image: b}]}}}")
	}), "requested 8", "2 short")
	c.waitUsage(quota, "4", "0")
}

func warnRefusesNoScale(t *testing.T, c *installation) {
	ns := c.Namespace()
	quota, web := c.enforce(ns, "limit: 10, enforcement: Warn, "+perContainer), c.deployment(ns)
	parent := rig.Match{Verb: "get", Resource: "deployments", Namespace: ns}
	defer c.proxy.Inject(parent, rig.Fault{Status: http.StatusNotFound})()
	rig.Must(t, errorOf(c.TryPatch(web, "spec: {replicas: 3}", "scale")))
	rig.Eventually(t, "the scale to have been reviewed", func() bool { return c.proxy.Count(parent) > 0 })
	c.waitUsage(quota, "3", "0")
}

// The kinds of kcp and of aggregated API servers have no CRD that names the field.
func scaleHasNoCRD(t *testing.T, c *installation) {
	ns := c.Namespace()
	c.InstallCRD(rig.CRD{APIVersion: "scale.example.org/v1", Kind: "Shoal", Scale: "replicas"})
	// The id is too large for a float64, and must keep its last digit when the scale is applied.
	quota := c.enforce(ns, "limit: 8, sources: [{apiVersion: scale.example.org/v1, kind: Shoal, cel: 'object.spec.replicas * (object.spec.id %% 10)'}]")
	shoal := c.Apply("{apiVersion: scale.example.org/v1, kind: Shoal, metadata: {name: a, namespace: %s}, spec: {replicas: 2, id: 9007199254741001}}", ns)
	definition := rig.Match{Verb: "get", Resource: "customresourcedefinitions"}
	defer c.proxy.Inject(definition, rig.Fault{Status: http.StatusNotFound})()

	c.denied(errorOf(c.TryPatch(shoal, "spec: {replicas: 9}", "scale")), "requested 7", "1 short")
	rig.Must(t, errorOf(c.TryPatch(shoal, "spec: {replicas: 8}", "scale")))
	c.waitUsage(quota, "8", "0")
	if c.proxy.Count(definition) == 0 {
		t.Error("the CRD was never asked for")
	}
}

func replicaLags(t *testing.T, c *installation) {
	c.daemon.Kill()
	flags := func(listen string) []string {
		return append(webhookFlags(listen, c.webhook), "--leader-elect", "--webhook.fail-open")
	}
	c.Daemon(rig.DaemonOptions{Config: "{}", Args: flags(rig.Address(t))}).WaitLog("Leading")
	standby := c.Daemon(rig.DaemonOptions{Config: "{}", Kubeconfig: c.proxy.Kubeconfig, Args: flags(c.webhook)})
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 10, "+count)
	rig.Eventually(t, "the standby to know the quota", func() bool {
		return standby.Metrics().Has("tidemark_quota_admissions_total", "namespace="+ns)
	})
	c.Create(sized(ns, "first", "6"))

	resume := c.proxy.StallWatches(rig.Match{Verb: "watch", Resource: "customquotas"})
	defer resume()
	c.edit(quota, size)
	c.proxy.Forget()
	created := inBackground(func() (*rig.Object, error) { return c.TryCreate(sized(ns, "second", "5")) })
	rig.Eventually(t, "the standby to consult the ledger", func() bool {
		return c.proxy.Count(rig.Match{Resource: "quantityledgers", Namespace: ns}) > 0
	})
	resume()
	c.denied(created(), "requested 5, used 6")
	c.Create(sized(ns, "second", "4"))

	standby.Kill()
	c.Create(sized(ns, "unreviewed", "1"))
	if !rig.IsTrue(c.waitUsage(quota, "11", "0"), "Exceeded") {
		t.Error("the quota is not Exceeded")
	}
}
