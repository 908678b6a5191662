package sweep_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	flyte, kind = "flyte.lyft.com/v1alpha1", "FlyteWorkflow"
	terminated  = "termination-status=terminated"
	keep        = "tidemark.dev/keep"
)

var bulkDeletes = rig.Match{Verb: "deletecollection"}

func setUp(t *testing.T) *rig.Cluster {
	t.Parallel()
	c := rig.Shared(t)
	c.InstallCRD(rig.CRD{APIVersion: flyte, Kind: kind})
	return c
}

func hoursAgo(hours int) time.Time { return time.Now().UTC().Add(-time.Duration(hours) * time.Hour) }

func ended(hours int) string {
	return terminated + ",completed-time=" + hoursAgo(hours).Format("2006-01-02.15")
}

func undated(hours int) string { return "hour-of-day=" + strconv.Itoa(hoursAgo(hours).Hour()) }

func workflow(namespace, name, labelPairs string) *rig.Object {
	o := rig.Ref(flyte, kind, namespace, name)
	set, _ := labels.ConvertSelectorToLabelsMap(labelPairs)
	o.SetLabels(set)
	return o
}

func preset(after string, namespaces ...string) string {
	return fmt.Sprintf("sweeps: [{name: flyte, preset: flyteworkflow, after: %s, every: 1s, namespaces: [%s]}]", after, strings.Join(namespaces, ","))
}

func once(t *testing.T, kubeconfig, config string, args ...string) rig.Result {
	return rig.Tidemark(t, rig.DaemonOptions{Config: config, Kubeconfig: kubeconfig, Args: append([]string{"once"}, args...)})
}

func expect(t *testing.T, c *rig.Cluster, namespace string, want ...string) {
	t.Helper()
	var got []string
	for _, o := range c.List(flyte, kind, namespace) {
		got = append(got, o.GetName())
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("%d workflows are left, beginning with %q; want %q", len(got), got[:min(len(got), 20)], want)
	}
}

func TestOnlyWhatIsProvablyOldGoes(t *testing.T) {
	c := setUp(t)
	ns, idle, p := c.Namespace(), c.Namespace(), c.Proxy()
	going := map[string]string{
		"old": ended(7), "ancient": ended(24 * 400), "keep-false": ended(7) + "," + keep + "=false", "undated-old": terminated + "," + undated(7),
	}
	staying := map[string]string{
		"young": ended(3), "future": ended(-48), "running": strings.TrimPrefix(ended(7), terminated+","),
		"unlabelled": terminated, "garbled": terminated + ",completed-time=yesterday," + undated(7),
		"keep-label": ended(7) + "," + keep + "=true", "keep-annotation": ended(7), "keep-both-ways": ended(7) + "," + keep + "=false",
		"undated-young": terminated + "," + undated(3), "dated-young": ended(0) + "," + undated(7),
	}
	var want []string
	for name, labelPairs := range staying {
		want = append(want, c.Create(workflow(ns, name, labelPairs)).GetName())
	}
	for name, labelPairs := range going {
		c.Create(workflow(ns, name, labelPairs))
	}
	c.Annotate(workflow(ns, "keep-annotation", ""), keep, "audit")
	c.Annotate(workflow(ns, "keep-both-ways", ""), keep, "true")
	c.Create(workflow(idle, "young", ended(0)))

	var plan struct{ Totals []map[string]any }
	rig.Must(t, json.Unmarshal([]byte(c.Tidemark(preset("5h", ns), "plan", "-o", "json").OK()), &plan))
	if got := fmt.Sprint(plan.Totals); got != "[map[due:4 held:3 invalid:2 matched:13 rule:flyte scheduled:4 waiting:0]]" {
		t.Errorf("the plan's totals are %s", got)
	}

	d := c.Daemon(rig.DaemonOptions{Config: preset("5h", ns, idle), Kubeconfig: p.Kubeconfig})
	d.WaitMetricAtLeast(2, "tidemark_sweep_rounds_total", "rule=flyte", "result=success")
	expect(t, c, ns, want...)
	d.WaitMetric(4, "tidemark_sweep_deleted_objects_total", "rule=flyte")
	d.WaitMetric(2, "tidemark_sweep_invalid_objects")
	d.WaitMetric(0, "tidemark_sweep_rounds_total", "result=failure")
	d.WaitMetric(1, "tidemark_rule_ready", "rule=flyte")
	var report struct{ Sweeps []map[string]any }
	if d.Report(&report); report.Sweeps[0]["deletedTotal"] != 4.0 || report.Sweeps[0]["kept"] != 3.0 || d.Metric("tidemark_sweep_duration_seconds") <= 0 {
		t.Errorf("the report is %v", report)
	}
	for _, r := range p.Requests(rig.Match{Writes: true}) {
		if body := string(r.Body); r.Verb != "deletecollection" || r.Namespace != ns ||
			!strings.Contains(body, `"propagationPolicy":"Background"`) || !strings.Contains(body, `"gracePeriodSeconds":0`) {
			t.Errorf("sent %s %s %s", r.Verb, r.Path, body)
		}
	}
	if n := p.Count(rig.Match{Verb: "watch", Resource: "flyteworkflows"}); n != 0 {
		t.Errorf("%d watches", n)
	}
}

func TestRetentionHasNoCapAndAnUndatedHourCannotProveALongOne(t *testing.T) {
	c := setUp(t)
	ns := c.Namespace()
	c.Create(workflow(ns, "six-days", ended(6*24)))
	c.Create(workflow(ns, "eight-days", ended(8*24)))
	c.Create(workflow(ns, "undated", terminated+","+undated(20)))
	if result := once(t, c.Kubeconfig, preset("7d", ns)); result.OK() != "" || !strings.Contains(result.Stderr, "has no date") {
		t.Errorf("once said: %s", result.Output())
	}
	expect(t, c, ns, "six-days", "undated")
}

func TestABacklogGoesInChunksPastWhatIsKeptOrHeldByAFinalizer(t *testing.T) {
	c := setUp(t)
	ns, p := c.Namespace(), c.Proxy()
	c.Multiply(c.Create(workflow(ns, "m"+rig.First, ended(30))), 600)
	held := workflow(ns, "a-finalizer", ended(30))
	held.SetFinalizers([]string{"example.org/hold"})
	c.Create(held)
	for _, name := range []string{"a-kept", "z-kept"} {
		c.Annotate(c.Create(workflow(ns, name, ended(30))), keep, "true")
	}
	p.InjectN(1, bulkDeletes, rig.Fault{Status: 504})

	result := once(t, p.Kubeconfig, "brake: none\n"+preset("1d", ns))
	if result.OK(); !strings.Contains(result.Stderr, "objects=601") {
		t.Errorf("once said: %s", result.Stderr)
	}
	expect(t, c, ns, "a-finalizer", "a-kept", "z-kept")
	var limits []string
	for _, r := range p.Requests(bulkDeletes) {
		limits = append(limits, r.Query.Get("limit"))
	}
	if got := strings.Join(limits, " "); got != "400 200 200 200 1" {
		t.Errorf("the chunks were %s; want them halved after the timeout", got)
	}
}

func TestAKeepAnnotationFarBehindTheChunkHoldsWhileSomeoneElseDeletes(t *testing.T) {
	for name, surveyBreaks := range map[string]bool{"whole survey": false, "broken survey": true} {
		t.Run(name, func(t *testing.T) {
			c := setUp(t)
			ns, p := c.Namespace(), c.Proxy()
			c.Multiply(c.Create(workflow(ns, "m"+rig.First, ended(30))), 510)
			c.Annotate(c.Create(workflow(ns, "z-kept", ended(30))), keep, "true")
			if surveyBreaks {
				first, err := json.Marshal(workflow(ns, "m", ended(30)))
				rig.Must(t, err)
				p.InjectN(1, rig.Match{Verb: "list", Resource: "flyteworkflows"}, rig.Fault{Status: 200, Body: `{"items":[` + string(first)})
			}
			gate := p.Hold(bulkDeletes)
			d := c.Daemon(rig.DaemonOptions{Config: "brake: none\n" + preset("1d", ns), Kubeconfig: p.Kubeconfig})
			gate.Wait()
			rig.Must(t, c.Resource(flyte, kind).Namespace(ns).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{Limit: 120}))
			gate.Release()
			d.WaitMetricAtLeast(1, "tidemark_sweep_rounds_total", "result=success")
			expect(t, c, ns, "z-kept")
		})
	}
}

func TestMoreKeepAnnotationsThanARequestCanNameAllHold(t *testing.T) {
	c := setUp(t)
	ns, p := c.Namespace(), c.Proxy()
	c.Multiply(c.Annotate(c.Create(workflow(ns, strings.Repeat("k", 240)+rig.First, ended(30))), keep, "true"), 260)
	due := c.Create(workflow(ns, "due", ended(30)))
	once(t, p.Kubeconfig, preset("1d", ns)).OK()
	if left := len(c.List(flyte, kind, ns)); left != 260 || c.Exists(due) {
		t.Errorf("%d workflows are left, want the 260 that are kept", left)
	}
	if sent := p.Requests(bulkDeletes); len(sent) != 1 || sent[0].Query.Get("fieldSelector") != "metadata.name=due" {
		t.Errorf("sent %d deletions, want one by name", len(sent))
	}
}

func TestAKeepLabelSetAtTheLastMomentHolds(t *testing.T) {
	c := setUp(t)
	ns, p := c.Namespace(), c.Proxy()
	c.Create(workflow(ns, "goes", ended(30)))
	saved := c.Create(workflow(ns, "saved", ended(30)))
	gate := p.Hold(bulkDeletes)
	d := c.Daemon(rig.DaemonOptions{Config: preset("1d", ns), Kubeconfig: p.Kubeconfig})
	gate.Wait()
	c.Label(saved, keep, "true")
	gate.Release()
	d.WaitMetric(1, "tidemark_sweep_deleted_objects_total")
	expect(t, c, ns, "saved")
}

func TestAFailingNamespaceStopsNoOtherAndHeals(t *testing.T) {
	c := setUp(t)
	first, second, p := c.Namespace(), c.Namespace(), c.Proxy()
	first, second = min(first, second), max(first, second)
	stuck, free := c.Create(workflow(first, "w", ended(30))), c.Create(workflow(second, "w", ended(30)))
	heal := p.Inject(rig.Match{Verb: "deletecollection", Namespace: first}, rig.Fault{Status: 500})

	d := c.Daemon(rig.DaemonOptions{Config: preset("1d", first, second), Kubeconfig: p.Kubeconfig})
	c.WaitGone(free)
	d.WaitMetricAtLeast(1, "tidemark_sweep_rounds_total", "result=failure")
	d.WaitMetricAtLeast(1, "tidemark_errors_total", "rule=flyte", "reason=delete")
	d.WaitLog("Cannot sweep a namespace", first)
	heal()
	c.WaitGone(stuck)
}

func TestAnObjectThatAPolicyProtectsStopsNoOther(t *testing.T) {
	c := setUp(t)
	ns := c.Namespace()
	for _, name := range []string{"a", "protected", "z"} {
		c.Create(workflow(ns, name, ended(30)))
	}
	c.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [flyte.lyft.com], apiVersions: ["*"], resources: [flyteworkflows], operations: [DELETE]}]
  validations: [{expression: "oldObject.metadata.name != 'protected'", message: under legal hold}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec:
  policyName: %[1]s
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}}`, ns)
	rig.Eventually(t, "the policy to apply", func() bool {
		options := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
		return c.Resource(flyte, kind).Namespace(ns).Delete(t.Context(), "protected", options) != nil
	})

	if result := once(t, c.Kubeconfig, preset("1d", ns)); result.Code == 0 || !strings.Contains(result.Stderr, "under legal hold") {
		t.Errorf("once exited with %d: %s", result.Code, result.Stderr)
	}
	expect(t, c, ns, "protected")
}

func TestASweepNeedsOnlyListAndDeletecollection(t *testing.T) {
	c := setUp(t)
	ns := c.Namespace()
	w := c.Create(workflow(ns, "w", ended(30)))
	const rules = "[{apiGroups: [flyte.lyft.com], resources: [flyteworkflows], verbs: [%s]}, " +
		"{apiGroups: [''], resources: [pods, persistentvolumeclaims, configmaps], verbs: [list]}]"
	user := c.User(fmt.Sprintf(rules, "list")).KeepsState()
	d := c.Daemon(rig.DaemonOptions{Config: preset("1d", ns), Kubeconfig: user.Kubeconfig})
	d.WaitLog("Rule is not ready", "deletecollection is not allowed")
	user.SetRules(fmt.Sprintf(rules, "list, deletecollection"))
	c.WaitGone(w)
	d.WaitMetric(1, "tidemark_rule_ready", "rule=flyte")
}

func TestAllNamespacesAreSweptButTheProtectedAndAKindMayComeLater(t *testing.T) {
	c := setUp(t)
	excluded := c.Namespace()
	d := c.Daemon(rig.DaemonOptions{Config: `sweeps: [{name: runs, apiVersion: late.example.org/v1, kind: Run, after: 1h, every: 1s,
  since: {label: completed-time, layout: "2006-01-02.15"}, excludeNamespaces: [` + excluded + `]}]`})
	d.WaitLog("Rule is not ready", "serves no kind Run")
	d.WaitMetricAtLeast(1, "tidemark_sweep_rounds_total", "result=failure")
	c.InstallCRD(rig.CRD{APIVersion: "late.example.org/v1", Kind: "Run"})
	var runs []*rig.Object
	for _, ns := range []string{"kube-system", rig.SystemNamespace, excluded, c.Namespace(), c.Namespace()} {
		run := workflow(ns, "run", ended(5))
		run.SetAPIVersion("late.example.org/v1")
		run.SetKind("Run")
		runs = append(runs, c.Create(run))
	}
	c.WaitGone(runs[3:]...)
	d.WaitMetricAtLeast(d.Metric("tidemark_sweep_rounds_total")+2, "tidemark_sweep_rounds_total")
	if left := c.List("late.example.org/v1", "Run", ""); len(left) != 3 {
		t.Errorf("%d are left, want 3", len(left))
	}
}

func TestAReloadTurnsASweepOnAndRemovesIt(t *testing.T) {
	c := setUp(t)
	ns := c.Namespace()
	w := c.Create(workflow(ns, "w", ended(30)))
	d := c.Daemon(rig.DaemonOptions{Config: preset("0s", ns)})
	d.WaitLog("turns this sweep off")
	d.WaitMetric(1, "tidemark_rule_ready", "rule=flyte")
	once(t, c.Kubeconfig, preset("0s", ns)).OK()
	once(t, c.Kubeconfig, preset("forever", ns)).OK()
	expect(t, c, ns, "w")

	d.Reload(preset("1d", ns))
	c.WaitGone(w)
	d.Reload("ttl: [{name: none, apiVersion: v1, kind: ConfigMap, namespaces: [" + ns + "]}]")
	rig.Eventually(t, "the series to end", func() bool {
		m := d.Metrics()
		return !m.Has("tidemark_sweep_rounds_total") && !m.Has("tidemark_rule_ready", "rule=flyte")
	})
}

func TestADryRunAndTheExamplesOnlyLog(t *testing.T) {
	c := setUp(t)
	ns, p := c.ApplyObject(rig.Ref("v1", "Namespace", "", rig.UniqueName("batch"))).GetName(), c.Proxy()
	c.Create(workflow(ns, "w", ended(100)))
	c.Label(c.Create(rig.Job(ns, "j")), "ended-at", hoursAgo(20).Format("2006-01-02.15"))
	for _, result := range []rig.Result{
		once(t, p.Kubeconfig, preset("1d", ns), "--dry-run"),
		once(t, p.Kubeconfig, rig.ReadFile(t, rig.Root(t, "examples/sweeps/flyte.yaml"))),
		once(t, p.Kubeconfig, rig.ReadFile(t, rig.Root(t, "examples/sweeps/labelled-jobs.yaml"))),
	} {
		if result.OK(); !strings.Contains(result.Stderr, "Would sweep") || !strings.Contains(result.Stderr, "namespace="+ns+" objects=1") {
			t.Errorf("once said: %s", result.Stderr)
		}
	}
	if writes := p.Requests(rig.Match{Writes: true}); len(writes) > 0 {
		t.Errorf("sent %s %s", writes[0].Verb, writes[0].Path)
	}
}
