package scan

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

type report struct {
	Requests int
	Kinds    []struct {
		Resource                      string
		Objects, Read, EstimatedBytes int
	}
	Findings []struct {
		ID      string
		Objects int
		Due     struct{ Objects int }
		Partial bool
	}
	Forbidden, Gaps    []string
	Namespaces, Groups []struct {
		Name           string
		EstimatedBytes int
		Estimated      bool
	}
	EtcdBytes int
}

func scan(t *testing.T, kubeconfig string, args ...string) (r report) {
	t.Helper()
	result := rig.Tidemark(t, rig.DaemonOptions{Args: append([]string{"scan", "-o", "json"}, args...), Kubeconfig: kubeconfig})
	rig.Must(t, json.Unmarshal([]byte(result.OK()), &r))
	return r
}

func (r report) findings() string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, fmt.Sprint(f.ID, "=", f.Objects))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func makeAMess(c *rig.Cluster, ns string) {
	c.Multiply(c.FinishJob(c.Create(rig.Job(ns, "old"+rig.First)), rig.Succeeded, time.Now().AddDate(0, 0, -9)), 25)
	c.FinishJob(c.Create(rig.Job(ns, "new")), rig.Failed, time.Now())
	c.Create(rig.Job(ns, "running"))
	for revision := 1; revision <= 7; revision++ {
		c.Apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: sh.helm.release.v1.shop.v%d, labels: {owner: helm, name: shop, version: "%[2]d", status: superseded}}}`, ns, revision)
	}
	c.Apply(`
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %[1]s, name: used}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %[1]s, name: unused}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: %[1]s, name: unused}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %[1]s, name: unused}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %[1]s, name: trial, annotations: {janitor/ttl: 1w}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {namespace: %[1]s, name: nightly}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a, envFrom: [{configMapRef: {name: used}}]}]}}}}`, ns)
	c.Delete(c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: stuck, finalizers: [example.org/hold]}}", ns))
}

func TestANamespacesAdminScansItAndTheSuggestedRulesFreeWhatWasSaid(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, proxy := c.Namespace(), c.Proxy()
	makeAMess(c, ns)
	kubeconfig := proxy.KubeconfigFor(namespaceAdmin(c, t, ns))
	run := func(config string, args ...string) rig.Result {
		return rig.Tidemark(t, rig.DaemonOptions{Config: config, Args: args, Kubeconfig: kubeconfig})
	}

	r := scan(t, kubeconfig, "-n", ns)
	if got := r.findings(); got != "finished-jobs=26 helm-history=2 keyed-serviceaccounts=1 terminating-configmaps=1 unused-claims=1 unused-configmaps=1" || r.Gaps != nil ||
		!slices.Contains(r.Forbidden, "podtemplates") {
		t.Errorf("%s\n%+v", got, r)
	}
	config := run("", "scan", "-n", ns, "-o", "config").OK()
	for _, request := range proxy.Requests(rig.Match{}) {
		if request.IsWrite() || request.Verb == "list" && (request.Namespace != ns || !request.Query.Has("limit")) {
			t.Errorf("%s %s?%s", request.Verb, request.Path, request.Query.Encode())
		}
	}
	wantNoSecretData(t, proxy)

	run(config, "check", "--strict").OK()
	due, unused := map[string]int{}, 0
	for _, total := range planOf(t, run(config, "plan", "-n", ns, "-o", "json")).Totals {
		if due[total.Rule] = total.Due; strings.HasPrefix(total.Rule, "unused") {
			unused += total.Waiting
		}
	}
	for _, f := range r.Findings {
		if f.Due.Objects != due[f.ID] {
			t.Errorf("%s: the scan says that %d are due, and the plan %d", f.ID, f.Due.Objects, due[f.ID])
		}
	}
	if unused != 2 {
		t.Errorf("the suggested rules find %d unused objects", unused)
	}
	// The default brake would let the two Helm revisions go.
	unapproved := c.Tidemark(config, "once")
	if jobs, secrets := c.List("batch/v1", "Job", ns), c.List("v1", "Secret", ns); len(jobs) != 27 || len(secrets) != 8 || unapproved.Code != 1 {
		t.Errorf("the suggested config left only %v and %v:\n%s", names(jobs), names(secrets), unapproved.Output())
	}
	c.Tidemark(config, "once", "--rule=finished-jobs", "--force").OK()
	wantLeft(t, c.List("batch/v1", "Job", ns), "new running")

	if wide := run("", "scan"); wide.Code != 1 || !strings.Contains(wide.Stderr, "with -n") {
		t.Errorf("a scan of the whole cluster: %s", wide.Output())
	}
}

func TestLargeObjectsLateInAListAreWeighed(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	c.Multiply(c.Create(rig.ConfigMap(ns, "a"+rig.First)), 60)
	c.Multiply(c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {a: %s}}", ns, "z"+rig.First, strings.Repeat("x", 10_000)), 40)
	if got := scan(t, c.Kubeconfig, "-n", ns).Kinds[0]; got.Objects != 100 || got.EstimatedBytes < 400_000 || got.EstimatedBytes > 500_000 {
		t.Errorf("%+v", got)
	}
}

// It runs alone, since each kind that another test installs takes one request of its budget.
func TestAScanOfASickClusterKeepsToItsBudgetAndSaysWhatItMissed(t *testing.T) {
	c := rig.Shared(t)
	ns, proxy := c.Namespace(), c.Proxy()
	c.Multiply(c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {a: %s}}", ns, "map"+rig.First, strings.Repeat("x", 1000)), 1200)
	volume := c.Apply("{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}", ns)
	c.SetStatus(volume, "{phase: Released}")

	proxy.InjectN(1, rig.Match{Verb: "list", Resource: "configmaps"}, rig.Fault{Status: http.StatusTooManyRequests})
	heal := proxy.Inject(rig.Match{Verb: "list", Resource: "pods"}, rig.Fault{Status: http.StatusForbidden})
	whole := scan(t, proxy.Kubeconfig)
	if got := whole.findings(); strings.Contains(got, "unused") || !strings.Contains(got, "released-volumes=1") || !slices.Equal(whole.Forbidden, []string{"pods"}) ||
		!strings.Contains(fmt.Sprint(whole.Gaps), "No claim or ConfigMap counts as unused") {
		t.Errorf("without Pods: %+v", whole)
	}
	if first := whole.Kinds[0]; first.Resource != "configmaps" || first.Read < 1200 || first.EstimatedBytes < 600_000 || first.EstimatedBytes > 6_000_000 {
		t.Errorf("the largest kind: %+v", first)
	}
	heal()

	// The ConfigMaps take three pages, and three more in the search for names; leave them one request.
	budget := scan(t, proxy.Kubeconfig, "-n", ns).Requests - 5
	proxy.Forget()
	cut := scan(t, proxy.Kubeconfig, "-n", ns, fmt.Sprint("--max-requests=", budget))
	if sent := proxy.Count(rig.Match{Verb: "list"}); sent > budget || cut.Kinds[0].Objects != 1200 || cut.findings() != "unused-configmaps=500" || !cut.Findings[0].Partial ||
		!strings.Contains(fmt.Sprint(cut.Gaps), "raise --max-requests") {
		t.Errorf("%d of %d requests: %+v", sent, budget, cut)
	}
}

func TestEachTeamIsGivenItsOwnBytes(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	c.InstallCRD(rig.CRD{APIVersion: "teams.example.org/v1", Kind: "Result"})
	label, truth := rig.UniqueName("team"), map[string]int{}
	for team, each := range map[string]struct{ objects, bytes int }{"many": {200, 1000}, "large": {4, 150_000}} {
		ns := c.Namespace(label + "=" + team)
		first := rig.Ref("teams.example.org/v1", "Result", ns, "r"+rig.First)
		first.Object["results"] = strings.Repeat("x", each.bytes)
		c.Multiply(c.Create(first), each.objects)
		for _, o := range c.List("teams.example.org/v1", "Result", ns) {
			raw, err := o.MarshalJSON()
			rig.Must(t, err)
			truth[ns], truth[team] = truth[ns]+len(raw), truth[team]+len(raw)
		}
	}
	r := scan(t, c.Kubeconfig, "--by="+label)
	for _, total := range slices.Concat(r.Namespaces, r.Groups) {
		if want, known := truth[total.Name]; known && (total.Estimated || total.EstimatedBytes < want*95/100 || total.EstimatedBytes > want*105/100) {
			t.Errorf("%+v, want %d bytes", total, want)
		}
		delete(truth, total.Name)
	}
	if len(truth) > 0 || r.EtcdBytes == 0 {
		t.Errorf("%v are missing from %+v", truth, r)
	}
}
