package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/test/rig"
)

// team is a namespace admin with her own token, and with the plugin on her PATH.
type team struct {
	*rig.Tenant
	t       *testing.T
	c       *rig.Cluster
	plugins string
}

func newTeam(t *testing.T, c *rig.Cluster, label string) *team {
	m := &team{Tenant: c.Tenant(c.Namespace(label), "admin"), t: t, c: c, plugins: t.TempDir()}
	rig.Must(t, os.Symlink(rig.Binary(t), filepath.Join(m.plugins, "kubectl-tidemark")))
	return m
}

func (m *team) kubectl(args ...string) rig.Result { return m.Kubectl(m.plugins, "", args...) }

func (m *team) apply(namespace, name, spec string) rig.Result {
	return m.Kubectl("", fmt.Sprintf("---\n{apiVersion: tidemark.dev/v1alpha1, kind: ExpiryRule, metadata: {name: %s}, spec: {%s}}", name, spec),
		"-n", namespace, "apply", "-f", "-")
}

// job finished two hours ago.
func (m *team) job(name, app string, outcome rig.Outcome) *rig.Object {
	job := rig.Job(m.Namespace, name)
	job.SetLabels(map[string]string{"app": app})
	return m.c.FinishJob(m.c.Create(job), outcome, time.Now().Add(-2*time.Hour))
}

// await waits for a condition of the rule's present generation, written as "TYPE=STATUS REASON", and returns its message.
func (m *team) await(name, want string) (message string) {
	m.t.Helper()
	m.c.WaitFor(rig.Ref("tidemark.dev/v1alpha1", "ExpiryRule", m.Namespace, name), want, func(o *rig.Object) bool {
		for _, c := range as[v1alpha1.ExpiryRule](m.t, o).Status.Conditions {
			if message = c.Message; fmt.Sprintf("%s=%s %s", c.Type, c.Status, c.Reason) == want && c.ObservedGeneration == o.GetGeneration() {
				return true
			}
		}
		return false
	})
	return message
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestATenantSetsHerOwnRetention(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	c.ControllerManager("clusterrole-aggregation-controller")
	label := "teams=" + rig.UniqueName("x")
	ann, bob := newTeam(t, c, label), newTeam(t, c, label)
	viewer := c.Tenant(ann.Namespace, "view")
	r := install(t, "{quotas: {enabled: false}, rbac: {ruleReaders: [{kind: Group, name: 'system:serviceaccounts:"+ann.Namespace+"'}]}}", setConfig(t, `
ttl:
  - {name: jobs, preset: job, after: 7d, namespaceSelector: `+label+`, delegate: {minAfter: 1h, maxAfter: 30d}}
  - {name: quotas, apiVersion: tidemark.dev/v1alpha1, kind: QuantityLedger, namespaceSelector: `+label+`}`))
	defer r.uninstall()
	for _, verb := range []string{"create", "list"} {
		awaitAccess(t, account(ann.Namespace, ann.Name), right{verb, "tidemark.dev", "expiryrules", ann.Namespace, ""}, true)
	}
	daemon := r.run("Deployment")
	deleted := func(n float64) { daemon.WaitMetric(n, "tidemark_ttl_deleted_objects_total", "rule=jobs") }

	passed, failed, theirs := ann.job("passed", "ci", rig.Succeeded), ann.job("failed", "ci", rig.Failed), bob.job("theirs", "ci", rig.Succeeded)
	nightly := []*rig.Object{ann.job("nightly-1", "nightly", rig.Succeeded), ann.job("nightly-2", "nightly", rig.Succeeded)}

	// Her rule applies within the bounds, and to her namespace alone.
	ann.apply(ann.Namespace, "ci", "kind: Job, selector: app=ci, outcome: succeeded, after: 1s").OK()
	expect(t, ann.await("ci", "Ready=True Clamped"), "1h applies in place of 1s")
	c.WaitGone(passed)
	ann.apply(ann.Namespace, "secrets", "kind: Secret, after: 1h").OK()
	expect(t, ann.await("secrets", "Ready=False NotDelegated"), "Delegated here: Job.batch")
	expect(t, viewer.Kubectl("", "", "-n", ann.Namespace, "get", "expiryrules").OK(), "TRACKED", "Clamped", "NotDelegated")

	// What she must not be able to do.
	for want, result := range map[string]rig.Result{
		`cannot get resource "expiryrules"`:    ann.apply(bob.Namespace, "ci", "kind: Job, after: 1h"),
		`resource "expiryrules/status"`:        ann.kubectl("-n", ann.Namespace, "patch", "er/ci", "--subresource=status", "--type=merge", "-p", `{"status":{"tracked":9}}`),
		`cannot delete resource "expiryrules"`: viewer.Kubectl("", "", "-n", ann.Namespace, "delete", "er/ci"),
		"kind cannot be changed":               ann.apply(ann.Namespace, "ci", "kind: Pod, after: 1h"),
		"write a duration":                     ann.apply(ann.Namespace, "bad", "kind: Job, after: soon"),
		`unknown field "spec.when"`:            ann.apply(ann.Namespace, "bad", "kind: Job, after: 1h, when: 'true'"),
		`cannot update resource "configmaps"`:  ann.kubectl("tidemark", "pause", "--namespace="+r.namespace),
		`cannot get resource "configmaps"`:     bob.kubectl("tidemark", "plan", "--live", "-n", bob.Namespace, "--namespace="+r.namespace),
		`cannot get resource "jobs"`:           ann.kubectl("tidemark", "explain", "job/theirs", "--live", "-n", bob.Namespace, "--namespace="+r.namespace),
	} {
		if result.Code == 0 || !strings.Contains(result.Output(), want) {
			t.Errorf("want a refusal with %q, have code %d and:\n%s", want, result.Code, result.Output())
		}
	}

	for _, verb := range []string{"update", "patch"} {
		awaitAccess(t, account(ann.Namespace, ann.Name), right{verb, "tidemark.dev", "expiryrules/status", ann.Namespace, ""}, false)
	}

	// A mistake halts that rule, also after a restart.
	ann.apply(ann.Namespace, "nightly", "kind: Job, selector: app=nightly, after: 14d, maxNewlyOverdue: 1, keepLast: {count: 1, groupBy: {label: app}}").OK()
	ann.await("nightly", "Ready=True Active")
	live := []string{"--live", "-n", ann.Namespace, "--namespace=" + r.namespace}
	plan := ann.kubectl(append([]string{"tidemark", "plan"}, live...)...)
	expect(t, plan.OK(), "failed", "7d from its finish, by the rule", "14d from its finish, by ExpiryRule nightly", "30d from its finish, by maxAfter")
	if expect(t, plan.Output(), "you may not read quantityledgers.tidemark.dev"); strings.Contains(plan.Output(), "theirs") {
		t.Errorf("the plan shows another namespace:\n%s", plan.Output())
	}
	expect(t, ann.kubectl(append([]string{"tidemark", "explain", "job/nightly-1"}, live...)...).OK(), "by ExpiryRule nightly", "Note:", "you may not read")

	ann.apply(ann.Namespace, "nightly", "kind: Job, selector: app=nightly, after: 90m, maxNewlyOverdue: 1").OK()
	ann.await("nightly", "Halted=True TooManyOverdue")
	daemon.Stop() // It gives up its Lease.
	daemon.Restart()
	daemon.WaitMetric(1, "tidemark_expiry_rules", "state=halted")
	c.WaitGone(ann.job("later", "ci", rig.Succeeded))
	deleted(1)
	for _, job := range append(nightly, failed, theirs) {
		if !c.Exists(job) {
			t.Fatalf("Job %s was deleted", job.GetName())
		}
	}

	// The command in its status lifts the halt.
	_, command, _ := strings.Cut(ann.await("nightly", "Halted=True TooManyOverdue"), "run: kubectl ")
	ann.kubectl(strings.Fields(strings.ReplaceAll(command, "'", ""))...).OK()
	c.WaitGone(nightly...)
	deleted(3)
	ann.await("nightly", "Halted=False WithinLimit")

	expect(t, ann.kubectl("tidemark").Output(), "usage: kubectl tidemark")
}
