package deploy_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/cert"

	"github.com/tidemark/tidemark/test/rig"
)

const webhooksKind = "ValidatingWebhookConfiguration"

func countQuota(c *rig.Cluster, namespace, kind string) *rig.Object {
	return c.Apply(`{apiVersion: tidemark.dev/v1alpha1, kind: CustomQuota, metadata: {namespace: %s, name: one},
		spec: {limit: "1", sources: [{kind: %s, op: count}]}}`, namespace, kind)
}

// wantEnforced fills a quota of one object, and sees the next refused.
func wantEnforced(t *testing.T, quota *rig.Object, build func(name string) *rig.Object) {
	t.Helper()
	c := rig.Shared(t)
	c.WaitFor(quota, "to be ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })
	// A replica may hear of the quota a moment after the leader.
	rig.Until(t, func() error {
		_, err := c.TryCreate(build("first"))
		return err
	})
	c.WaitFor(quota, "to count the object", func(o *rig.Object) bool { return rig.Field(o, "status", "usage", "used") == "1" })
	awaitRefusal(t, build("second"), apierrors.IsForbidden, quota.GetName())
}

// awaitRefusal waits until a dry run of a create gets that sort of error, with that text in it.
func awaitRefusal(t *testing.T, o *rig.Object, is func(error) bool, text string) {
	t.Helper()
	rig.Until(t, func() error {
		if err := tryDry(t, o); !is(err) || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("want a refusal with %q, have %w", text, err)
		}
		return nil
	})
}

func podsIn(namespace string) func(string) *rig.Object {
	return func(name string) *rig.Object { return rig.Pod(namespace, name) }
}

// defaultKinds creates an object of each kind in the default config.
func defaultKinds(t *testing.T, namespace, name string) objects {
	c := rig.Shared(t)
	workload := `{apiVersion: apps/v1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: example.invalid/work}]}}}}`
	return objects{
		c.FinishJob(c.Create(rig.Job(namespace, name)), rig.Succeeded, time.Now().Add(-365*24*time.Hour)),
		c.Create(rig.Pod(namespace, name)),
		c.Create(rig.ConfigMap(namespace, name)),
		c.Apply(workload, "Deployment", namespace, name),
		c.Apply(workload, "StatefulSet", namespace, name),
		c.Apply("{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s}, spec: {clusterIP: None}}", namespace, name),
	}
}

func TestADefaultInstallFromFirstUseToUninstall(t *testing.T) {
	parallelBut(t, &annotations, &quotas)
	r := install(t, "image: {tag: v1}")
	defer r.uninstall()
	c, p := r.c, r.run("Deployment")
	ns, tenant := c.Namespace(), c.Namespace()

	t.Log("It deletes only what is annotated, and nothing of its own.")
	plain, annotated := defaultKinds(t, ns, "plain"), defaultKinds(t, ns, "annotated")
	own := c.Annotate(c.Create(rig.ConfigMap(r.namespace, "own")), "tidemark.dev/ttl", "0s")
	for _, o := range annotated {
		c.Annotate(o, "tidemark.dev/ttl", "0s")
	}
	c.WaitGone(annotated...)
	rig.Consistently(t, time.Second, "the rest stays", func() bool {
		return c.Exists(own) && !slices.ContainsFunc(plain, func(o *rig.Object) bool { return !c.Exists(o) })
	})
	quota := countQuota(c, tenant, "Pod")
	defer c.Delete(quota)
	wantEnforced(t, quota, podsIn(tenant))

	t.Log("An upgrade brings new rules and their rights with no restart, and leaves the webhooks alone.")
	webhooks, deployment := c.Get(r.one(t, webhooksKind)), c.Get(r.one(t, "Deployment"))
	secret := c.Create(rig.Ref("v1", "Secret", ns, "old"))
	p.wantNoRefusal()
	c.Kubectl("apply", "--server-side", "--force-conflicts", "-f", rig.Root(t, "deploy", "crds")).OK()
	r.upgrade("", "--reset-then-reuse-values", setConfig(t, "ttl: [{name: secrets, apiVersion: v1, kind: Secret, after: 0s, namespaces: ["+ns+"]}]"))
	p.mount()
	c.Approve("secrets", "--namespace="+r.namespace)
	c.WaitGone(secret)
	if c.Get(deployment).GetGeneration() != deployment.GetGeneration() {
		t.Error("a change of rules restarts the Pods")
	}
	if c.Get(webhooks).GetGeneration() != webhooks.GetGeneration() {
		t.Error("the upgrade changed the webhooks")
	}
	awaitAccess(t, account(r.namespace, r.name), right{verb: "delete", group: "batch", resource: "jobs"}, false)

	t.Log("A Pod of a new image has the same rules, and enforces the quota.")
	r.upgrade("", "--reset-then-reuse-values", "--set-string=image.tag=v2")
	old, p := p, r.run("Deployment")
	old.Kill()
	rig.Eventually(t, "its refusal", func() bool { return apierrors.IsForbidden(tryDry(t, rig.Pod(tenant, "third"))) })
	if image := p.container().Image; !strings.HasSuffix(image, ":v2") || !strings.Contains(rig.Field(r.one(t, "ConfigMap"), "data"), "secrets") {
		t.Errorf("the upgrade to %s lost a value", image)
	}

	t.Log("With the daemon dead the quota fails closed, until the chart is uninstalled.")
	p.Kill()
	if err := tryDry(t, rig.Pod(tenant, "third")); err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
		t.Fatalf("want a refusal for want of the webhook, have %v", err)
	}
	r.uninstall()
	c.WaitGone(r.objects...)
	rig.Until(t, func() error { return tryDry(t, rig.Pod(tenant, "third")) })
	if left := c.List("admissionregistration.k8s.io/v1", webhooksKind, ""); len(left) > 0 {
		t.Errorf("%s is left", left[0].GetName())
	}
	if !c.Exists(quota) {
		t.Error("the quota went with the chart")
	}
}

func TestTwoReplicasDoEveryJobWithTheChartsRights(t *testing.T) {
	parallelBut(t, &quotas)
	c := rig.Shared(t)
	ns, tenant := c.Namespace("cleaned=yes"), c.Namespace()
	r := install(t, `
deployment:
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
  volumeMounts: [{name: data, mountPath: /srv/data}]
config:
  ttl:
    - {name: jobs, preset: job, after: 1s, namespaceSelector: cleaned=yes}
  sweeps:
    - {name: maps, apiVersion: v1, kind: ConfigMap, since: {label: ended, layout: "2006-01-02.15"}, after: 1h, every: 1s}
  externals:
    - name: data
      owner: {apiVersion: v1, kind: ServiceAccount}
      directory: {root: /srv/data, layout: "{namespace}/{name}"}
      every: 1s
      startupDelay: 0s
      grace: 1s`)
	defer r.uninstall()
	if replicas := rig.Field(r.one(t, "Deployment"), "spec", "replicas"); replicas != "2" {
		t.Errorf("there are %s replicas", replicas)
	}
	leader := r.run("Deployment")
	leader.WaitMetric(1, "tidemark_leader")
	standby := r.run("Deployment")
	standby.WaitMetric(0, "tidemark_leader")

	finished := func(name string) *rig.Object {
		return c.FinishJob(c.Create(rig.Job(ns, name)), rig.Succeeded, time.Now())
	}
	c.WaitGone(finished("done"), c.Label(c.Create(rig.ConfigMap(ns, "swept")), "ended", "2020-01-01.00"))
	garbled := c.Annotate(c.Create(rig.Job(ns, "garbled")), "tidemark.dev/ttl", "soon")
	c.FinishJob(garbled, rig.Succeeded, time.Now())
	rig.Eventually(t, "a Warning Event", func() bool { return len(c.Events(garbled)) > 0 })
	c.Approve("data", "--namespace="+r.namespace)
	wantDataToFollowItsOwner(t, leader, "/srv/data", c.Create(rig.Ref("v1", "ServiceAccount", ns, "owner")))

	quota := c.Apply(`{apiVersion: tidemark.dev/v1alpha1, kind: GlobalCustomQuota, metadata: {name: %s},
		spec: {limit: "1", namespaceSelectors: [{matchLabels: {kubernetes.io/metadata.name: %[1]s}}], sources: [{kind: Pod, op: count}]}}`, tenant)
	defer c.Delete(quota)
	wantEnforced(t, quota, podsIn(tenant))

	if code := leader.Stop(); code != 0 {
		t.Errorf("the leader exits with %d", code)
	}
	standby.WaitMetric(1, "tidemark_leader")
	c.WaitGone(finished("later"))
	c.Delete(rig.Pod(tenant, "first"))
	rig.Until(t, func() error { return tryDry(t, rig.Pod(tenant, "second")) })
	c.Delete(quota)
	rig.Eventually(t, "the ledger to go", func() bool { return len(c.List("tidemark.dev/v1alpha1", "QuantityLedger", r.namespace)) == 0 })
	leader.wantNoRefusal()
	standby.wantNoRefusal()

	t.Log("A Pod that outlives the uninstall does not bring the webhooks back.")
	r.uninstall()
	standby.Stop()
	if c.Exists(r.one(t, webhooksKind)) {
		t.Error("the webhooks are back")
	}
}

func wantDataToFollowItsOwner(t *testing.T, p *pod, root string, owner *rig.Object) {
	t.Helper()
	item := []string{root, owner.GetNamespace(), owner.GetName(), "data"}
	rig.Eventually(t, "the root to be adopted", func() bool { return p.has(root, ".tidemark-root.json") })
	rig.WriteFile(t, p.path(item...), "data")
	p.WaitMetric(1, "tidemark_external_items")
	p.c.Delete(owner)
	rig.Eventually(t, "the data to go", func() bool { return !p.has(item...) })
}

func TestExtraRulesCoverAQuotaMadeLater(t *testing.T) {
	parallelBut(t, &annotations, &quotas)
	r := install(t, "")
	defer r.uninstall()
	c, tenant := r.c, r.c.Namespace()

	t.Log("Nothing checks a quota before the first Pod runs. That one says what it lacks, and the next is refused.")
	quota := countQuota(c, tenant, "Secret")
	defer c.Delete(quota)
	r.run("Deployment")
	c.WaitFor(quota, "to say what it lacks", func(o *rig.Object) bool {
		return strings.Contains(rig.Field(rig.Condition(o, "Ready"), "message"), "forbidden")
	})
	next := rig.Ref(quota.GetAPIVersion(), quota.GetKind(), tenant, "next")
	next.Object["spec"] = quota.Object["spec"]
	awaitRefusal(t, next, apierrors.IsInvalid, "may not list secrets")

	r.upgrade(c.Tidemark("", "rbac", "-o", "values").OK())
	wantEnforced(t, quota, func(name string) *rig.Object { return rig.Ref("v1", "Secret", tenant, name) })
	rig.Must(t, tryDry(t, next))

	t.Log("Turning quotas off removes the webhooks.")
	webhooks := r.one(t, webhooksKind)
	r.upgrade("quotas: {enabled: false}")
	c.WaitGone(webhooks)
}

func TestTheWebhookServesTheCertificateThatTheChartAsksFor(t *testing.T) {
	parallelBut(t, &quotas)
	c := rig.Shared(t)
	installKinds(t, "cert-manager.io/v1", "Issuer", "Certificate")
	// Without undo, nothing but a certificate of its own would need the right to create Secrets.
	r := install(t, "{quotas: {certManager: {enabled: true}}, config: {undo: 0s, ttl: [{name: jobs, preset: job, namespaces: [default]}]}}")
	defer r.uninstall()

	// This stands in for cert-manager.
	asked := as[struct {
		Spec struct {
			SecretName string
			DNSNames   []string
			IssuerRef  struct{ Name string }
		}
	}](t, r.one(t, "Certificate")).Spec
	if asked.IssuerRef.Name != r.one(t, "Issuer").GetName() {
		t.Errorf("there is no Issuer %s", asked.IssuerRef.Name)
	}
	chain, key, err := cert.GenerateSelfSignedCertKey(asked.DNSNames[0], nil, nil)
	rig.Must(t, err)
	c.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {tls.crt: %q, ca.crt: %[3]q, tls.key: %q}}",
		r.namespace, asked.SecretName, chain, key)

	p, tenant := r.run("Deployment"), c.Namespace()
	quota := countQuota(c, tenant, "Pod")
	defer c.Delete(quota)
	wantEnforced(t, quota, podsIn(tenant))
	p.wantNoRefusal()
	if hook := as[admissionv1.ValidatingWebhookConfiguration](t, c.Get(r.one(t, webhooksKind))).Webhooks[0]; hook.ClientConfig.Service == nil {
		t.Error("the webhook is not called through the Service")
	}
	awaitAccess(t, account(r.namespace, r.name), right{verb: "create", resource: "secrets", namespace: r.namespace}, false)
}

func TestASecondInstallationMayNotShareTheLeaseOrTheQuotas(t *testing.T) {
	parallelBut(t, &quotas)
	first := install(t, "")
	defer first.uninstall()
	elsewhere := first.c.Namespace()
	for _, c := range []struct{ namespace, values, refusal string }{
		{first.namespace, "quotas: {enabled: false}", "uses this namespace's Lease"},
		{elsewhere, "", "already serves this cluster's quotas"},
		{elsewhere, "quotas: {enabled: false}", ""},
		{first.namespace, "dryRun: true", ""},
		{first.namespace, "{quotas: {enabled: false}, fleet: {shard: 1, totalShards: 2, kubeconfigSecret: c}, config: {clusters: {kubeconfigDir: /c}}}", ""},
	} {
		second := &release{t: t, c: first.c, namespace: c.namespace}
		result := second.helm("template", "second", chart(t), "--dry-run=server", "--values="+file(t, c.values))
		if (result.Code == 0) != (c.refusal == "") || !strings.Contains(result.Stderr, c.refusal) {
			t.Errorf("%+v: have code %d and %s", c, result.Code, result.Stderr)
		}
	}
}

func TestTheDaemonSetCleansItsOwnNode(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	// The first rule is the Deployment's, but the node must know which Pods it holds.
	r := install(t, "{daemonSet: {enabled: true}, quotas: {enabled: false}}", setConfig(t, `
ttl:
  - {name: archived, apiVersion: v1, kind: Pod, since: creation, namespaceSelector: archive=yes, after: 7d}
  - {name: pods, runOn: node, apiVersion: v1, kind: Pod, since: creation, namespaces: [`+ns+`], after: 0s}
externals:
  - name: scratch
    runOn: node
    owner: {apiVersion: v1, kind: ConfigMap}
    directory: {root: /var/lib/scratch, layout: "{namespace}/{name}"}
    every: 1s
    startupDelay: 0s
    grace: 1s`))
	defer r.uninstall()
	on := func(node string) *rig.Object {
		o := rig.Pod(ns, node)
		o.Object["spec"].(map[string]any)["nodeName"] = node
		return c.Create(o)
	}
	there, here := on("node-b"), on(nodeName)

	p := r.run("DaemonSet")
	c.WaitFor(here, "to be terminating", func(o *rig.Object) bool { return o.GetDeletionTimestamp() != nil })
	c.Approve("scratch", regexp.MustCompile(`--digest=\w+`).FindString(p.WaitLog("waits for the approval")), "--namespace="+r.namespace)
	wantDataToFollowItsOwner(t, p, "/var/lib/scratch", c.Create(rig.ConfigMap(ns, "owner")))
	if c.Get(there).GetDeletionTimestamp() != nil {
		t.Error("another node's Pod was deleted")
	}
	p.wantNoRefusal()
}

func TestADryRunInstallMayWriteNothing(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	due := c.Create(rig.ConfigMap(ns, "due"))
	r := install(t, "dryRun: true", setConfig(t, "ttl: [{name: maps, apiVersion: v1, kind: ConfigMap, after: 0s, namespaces: ["+ns+"]}]"))
	defer r.uninstall()
	p := r.run("Deployment")
	p.WaitLog("maps", ns+"/due")
	p.wantNoRefusal()
	if !c.Exists(due) || len(r.ofKind(webhooksKind)) > 0 || !strings.Contains(r.notes, "dry run") {
		t.Errorf("this is no dry run:\n%s", r.notes)
	}
	for _, right := range granted(t, r.objects, r.name) {
		if !slices.Contains([]string{"get", "list", "watch"}, right.verb) {
			t.Errorf("a dry run may %v", right)
		}
	}
}

func TestAFleetInstallWorksWithTheRightsThatTheCommandPrints(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, home := c.Namespace(), c.Namespace()
	config := "{clusters: {kubeconfigDir: /etc/tidemark/clusters}, ttl: [{name: maps, apiVersion: v1, kind: cm, after: 0s, namespaces: [" + ns + "]}]}"
	member := c.Create(rig.Ref("v1", "ServiceAccount", home, rig.UniqueName("member"))).GetName()
	roles := c.Tidemark(config, "rbac", "--namespace="+home, "--service-account="+member).OK()
	c.Kubectl("apply", "-f", file(t, roles)).OK()
	awaitRoles(t, rig.ParseAll(t, roles))

	r := install(t, "{fleet: {kubeconfigSecret: clusters}, quotas: {enabled: false}}", setConfig(t, config))
	defer r.uninstall()
	c.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: clusters}, stringData: {eu.yaml: %q}}",
		r.namespace, rig.KubeconfigText(c.URL, c.CA, c.ServiceAccountToken(home, member)))
	p := r.run("Deployment")
	c.WaitGone(c.Create(rig.ConfigMap(ns, "due")))
	p.WaitMetric(1, "tidemark_cluster_up", "cluster=eu")
	p.wantNoRefusal()
	if len(r.ofKind("ClusterRole")) > 0 {
		t.Error("a fleet's home cluster grants cluster-wide rights")
	}
}
