package cmd

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/test/rig"
)

func fileWith(t *testing.T, text string) string {
	return rig.WriteFile(t, filepath.Join(t.TempDir(), "file.yaml"), text)
}

// runOffline gives the command a kubeconfig that does not exist, so that it fails if it looks for a cluster.
func runOffline(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = Main(append(args, "--kubeconfig", filepath.Join(t.TempDir(), "none")), &out, &errs)
	return code, out.String(), errs.String()
}

// planOf returns "NAME STATE" for each item, and the plan.
func planOf(t *testing.T, args ...string) (string, plan.Plan) {
	t.Helper()
	code, stdout, stderr := runOffline(t, append([]string{"plan", "-o", "json"}, args...)...)
	var p plan.Plan
	if err := json.Unmarshal([]byte(stdout), &p); code != 0 || err != nil {
		t.Fatalf("exit %d, %v: %s", code, err, stderr)
	}
	var items []string
	for _, item := range p.Items {
		items = append(items, item.Name+" "+string(item.State))
	}
	return strings.Join(items, ", "), p
}

func TestAPlanOfManifestsNeedsNoCluster(t *testing.T) {
	config := "--config.file=" + fileWith(t, `
clusters: {kubeconfigDir: /nowhere}
ttl:
  - {name: jobs, preset: job, namespaceSelector: env=dev, after: 1d}
  - {name: maps, apiVersion: v1, kind: cm, after: 2d}
  - {name: runs, preset: argo-workflow, after: 1d}
  - {name: rest, kind: "*"}
sweeps:
  - {name: bids, apiVersion: example.org/v1, kind: Bid, since: {label: ended, layout: "2006-01-02.15"}, after: 1d}`)
	objects := fileWith(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: dev, labels: {env: dev}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: done, namespace: dev}
status: {conditions: [{type: Complete, status: "True", lastTransitionTime: 2020-03-01T00:00:00Z}]}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: running, namespace: dev}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: old, creationTimestamp: "2020-03-01T00:00:00Z"}}`)
	more := fileWith(t, `
{apiVersion: example.org/v1, kind: Bid, metadata: {name: bid, namespace: dev, labels: {ended: "2020-03-01.05"}}}
---
{apiVersion: example.org/v1, kind: Lot, metadata: {name: lot, creationTimestamp: "2020-03-01T00:00:00Z", annotations: {tidemark.dev/ttl: 9d}}}`)

	for args, want := range map[string]string{
		"--at=2020-03-01T23:59:59Z":    "done scheduled, bid scheduled, old scheduled, lot scheduled",
		"--at=2020-03-02":              "done due, bid scheduled, old scheduled, lot scheduled",
		"--at=2020-03-02 --until=12h":  "done due, bid scheduled",
		"--at=2020-03-04 --rule=maps":  "old due",
		"--at=2020-03-04 -n default":   "old due, lot scheduled",
		"--at=2020-03-04 --summary":    "",
		"--at=2020-03-04 --rule=bids":  "bid due",
		"--at=2020-03-04 --in=nowhere": "old due, lot scheduled",
	} {
		if got, _ := planOf(t, append([]string{config, "--objects", objects, more}, strings.Fields(args)...)...); got != want {
			t.Errorf("%s: %s", args, got)
		}
	}
	_, p := planOf(t, config, "--objects", objects, "--objects", more)
	if p.Totals[0] != (plan.Total{Rule: "jobs", Due: 1, Matched: 2, Waiting: 1}) || len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], "rule runs is for Workflow") {
		t.Errorf("%+v, %q", p.Totals, p.Warnings)
	}
	for args, want := range map[string]string{
		"--objects=":                             "is empty",
		"--at=2020-03-04":                        "--at goes with --objects",
		"--objects=" + objects + " --at=someday": "it is not a time",
		"--objects=" + objects + " --rule=job":   `did you mean "jobs"?`,
		"--objects=" + fileWith(t, "# nothing"):  "there is no object in it",
	} {
		if code, _, stderr := runOffline(t, append([]string{"plan", config}, strings.Fields(args)...)...); code == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d: %s", args, code, stderr)
		}
	}
}

func TestADashIsStandardInputWhereverItFollowsTheFlag(t *testing.T) {
	for args, want := range map[string]string{
		"plan --objects - a": "plan --objects=- a",
		"plan --objects a -": "plan --objects a --objects=-",
		"plan - --objects a": "plan - --objects a",
	} {
		if got := strings.Join(joinStdin(strings.Fields(args)), " "); got != want {
			t.Errorf("%s: %s", args, got)
		}
	}
}

func TestAStrictCheckFailsOnWarnings(t *testing.T) {
	broad := fileWith(t, "ttl: [{name: a, preset: job}, {name: b, preset: job, outcome: failed}]")
	lax, _, _ := runOffline(t, "check", broad)
	strict, stdout, stderr := runOffline(t, "check", "--strict", broad)
	if lax != 0 || strict != exitFailed || stdout != "" || !strings.Contains(stderr, "never applies") {
		t.Errorf("exit %d, and %d: %s", lax, strict, stderr)
	}
}

func TestCheckReadsQuotaManifests(t *testing.T) {
	examples, _ := filepath.Glob(rig.Root(t, "examples", "quotas", "*.yaml"))
	if code, stdout, stderr := runOffline(t, append([]string{"check", "--strict"}, examples...)...); code != 0 || strings.Count(stdout, "ok (quotas") != len(examples) {
		t.Errorf("the examples: exit %d: %s%s", code, stdout, stderr)
	}
	const head = "# A quota\napiVersion: tidemark.dev/v1alpha1\nkind: CustomQuota\nmetadata: {name: q}\n"
	for text, want := range map[string]string{
		head + "spec: {limit: 5, sources: [{kind: Pod, path: spec.x}]}":                        ":2: CustomQuota q: spec.sources[0].path",
		head + "spec: {limit: lots, sources: [{kind: Pod, op: count}]}":                        "spec.limit",
		head + "spec: {limit: 5, sources: [{kind: Pod, opp: count}]}":                          "spec.sources.0.opp: unknown field",
		head + "spec: {limit: 5, namespaceSelectors: [{}], sources: [{kind: Pod, op: count}]}": "spec.namespaceSelectors: unknown field",
		head + "spec: {limit: 5, enforcement: warn, sources: [{kind: Pod, op: count}]}":        "spec.enforcement",
		head + "spec: {limit: 5, sources: Pod}":                                                "spec.sources: has the wrong type",
		head + "spec: {limit: 5}":                                                              "spec.sources",
		head + "spec: {limit: 5":                                                               "not YAML",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: p}":                                       "no CustomQuota",
		"ttl: [{name: a, preset: job, aftr: 1d}]":                                              `did you mean "after"?`,
	} {
		if code, _, stderr := runOffline(t, "check", fileWith(t, text)); code != exitFailed || !strings.Contains(stderr, want) {
			t.Errorf("%s\nexit %d: %s", text, code, stderr)
		}
	}
}
