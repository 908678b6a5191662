package scan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func daysAgo(n int) time.Time { return time.Now().Add(-time.Duration(n) * 24 * time.Hour) }

func wantLeft(t *testing.T, objects []rig.Object, want string) {
	t.Helper()
	if got := strings.Join(names(objects), " "); got != want {
		t.Errorf("%q are left, want %q", got, want)
	}
}

func TestTheRecipeForJobsKeepsFailuresLonger(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	c.Create(rig.Job(ns, "running"))
	for _, age := range []int{0, 2, 8} {
		c.FinishJob(c.Create(rig.Job(ns, fmt.Sprint("passed-", age))), rig.Succeeded, daysAgo(age))
		c.FinishJob(c.Create(rig.Job(ns, fmt.Sprint("failed-", age))), rig.Failed, daysAgo(age))
	}
	c.Tidemark(recipe(t, "jobs.yaml", ns), "once").OK()
	wantLeft(t, c.List("batch/v1", "Job", ns), "failed-0 failed-2 passed-0 running")
}

func TestTheRecipeForRunsKeepsTheLastFiveOfEach(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	kinds := []struct{ apiVersion, kind, label, ended string }{
		{"argoproj.io/v1alpha1", "Workflow", "workflows.argoproj.io/workflow-template", "{phase: Succeeded, finishedAt: %q}"},
		{"tekton.dev/v1", "PipelineRun", "tekton.dev/pipeline", "{conditions: [{type: Succeeded, status: 'False'}], completionTime: %q}"},
	}
	for _, k := range kinds {
		c.InstallCRD(rig.CRD{APIVersion: k.apiVersion, Kind: k.kind})
		run := func(name, group, status string) {
			c.Create(rig.Parse(t, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s, labels: {%s: %s}}, status: %s}",
				k.apiVersion, k.kind, ns, name, k.label, group, status))
		}
		for age := 1; age <= 7; age++ {
			run(fmt.Sprint("build-", age), "build", fmt.Sprintf(k.ended, rig.Timestamp(daysAgo(age))))
		}
		run("release-90", "release", fmt.Sprintf(k.ended, rig.Timestamp(daysAgo(90))))
		run("running", "build", "{}")
	}
	c.Tidemark(recipe(t, "runs.yaml", ns), "once").OK()
	for _, k := range kinds {
		wantLeft(t, c.List(k.apiVersion, k.kind, ns), "build-1 build-2 build-3 build-4 build-5 release-90 running")
	}
}

func TestTheRecipeForPodsTakesOnlyTheEvictedAndTheUnschedulable(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	const (
		unschedulable = "{phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, lastTransitionTime: %q}]}"
		starting      = "{phase: Pending, conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: %q}]}"
		ended         = "containerStatuses: [{name: main, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 137, finishedAt: %q}}}]}"
	)
	pod := func(name, status string, age int) *rig.Object {
		return c.SetStatus(c.Create(rig.Pod(ns, name)), status, rig.Timestamp(daysAgo(age)))
	}
	pod("stuck", unschedulable, 2)
	pod("queued", unschedulable, 0)
	pod("starting", starting, 2)
	c.Patch(pod("controlled", unschedulable, 2), "metadata: {ownerReferences: [{apiVersion: example.org/v1, kind: Set, name: web, uid: '1', controller: true}]}")
	pod("evicted", "{phase: Failed, reason: Evicted, "+ended, 1)
	pod("just-evicted", "{phase: Failed, reason: Evicted, "+ended, 0)
	pod("crashed", "{phase: Failed, "+ended, 2)

	c.Tidemark(recipe(t, "pods.yaml", ns), "once").OK()
	wantLeft(t, c.List("v1", "Pod", ns), "controlled crashed just-evicted queued starting")
}

func TestSwitchingFromKubeJanitorLeavesWhatItNeverTouched(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	role := c.Create(rig.Ref("rbac.authorization.k8s.io/v1", "ClusterRole", "", ns))
	for _, o := range []*rig.Object{role, rig.Ref("v1", "Namespace", "", ns), c.Create(rig.ConfigMap(ns, ns))} {
		c.Annotate(o, "janitor/ttl", "1d")
	}
	var kinds []string
	for _, item := range planOf(t, c.Tidemark(rig.ReadFile(t, rig.Root(t, "examples", "ttl", "switching.yaml")), "plan", "-o", "json")).Items {
		if item.Name == ns {
			kinds = append(kinds, item.Kind)
		}
	}
	if slices.Sort(kinds); !slices.Equal(kinds, []string{"ConfigMap", "Namespace"}) {
		t.Errorf("the plan has %v", kinds)
	}
}

func TestTheRecipeForFailedHelmRevisionsKeepsThreeOfEachRelease(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	for i, labels := range append(slices.Repeat([]string{"name: shop, status: failed"}, 5), "name: shop, status: deployed", "name: db, status: failed") {
		c.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: v%d, labels: {owner: helm, %s}}}", ns, i, labels)
	}
	c.Tidemark(recipe(t, "helm-failures.yaml", ns), "once", "--rule=helm-failures", "--force").OK()
	if left := names(c.List("v1", "Secret", ns)); len(left) != 5 || !slices.Equal(left[3:], []string{"v5", "v6"}) {
		t.Errorf("%v are left", left)
	}
}

func TestTheRecipeForReportsTakesThoseWithoutARecentResult(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	const policy, trivy = "wgpolicyk8s.io/v1alpha2", "aquasecurity.github.io/v1alpha1"
	c.InstallCRD(rig.CRD{APIVersion: policy, Kind: "PolicyReport"})
	c.InstallCRD(rig.CRD{APIVersion: trivy, Kind: "VulnerabilityReport"})
	const report = "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, %s}"
	for name, age := range map[string]int{"stale": 8, "fresh": 1} {
		results := fmt.Sprintf("results: [{timestamp: {seconds: %d}}, {timestamp: {seconds: %d}}]", daysAgo(30).Unix(), daysAgo(age).Unix())
		c.Apply(report, policy, "PolicyReport", ns, name, results)
		c.Apply(report, trivy, "VulnerabilityReport", ns, name, fmt.Sprintf("report: {updateTimestamp: %q}", rig.Timestamp(daysAgo(age))))
	}
	c.Apply(report, policy, "PolicyReport", ns, "undated", "results: [{policy: a}]")
	c.Tidemark(recipe(t, "reports.yaml", ns), "once").OK()
	wantLeft(t, c.List(policy, "PolicyReport", ns), "fresh undated")
	wantLeft(t, c.List(trivy, "VulnerabilityReport", ns), "fresh")
}
