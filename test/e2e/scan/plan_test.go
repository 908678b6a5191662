package scan

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/test/rig"
)

func TestANamespacesAdminPlansItAndGetsTheSameFromADumpOfIt(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace("env=dev")
	c.FinishJob(c.Create(rig.Job(ns, "old")), rig.Succeeded, time.Now().Add(-48*time.Hour))
	c.FinishJob(c.Create(rig.Job(ns, "new")), rig.Succeeded, time.Now())
	c.Create(rig.Job(ns, "running"))
	c.Label(c.FinishJob(c.Create(rig.Job(ns, "other")), rig.Succeeded, time.Now()), "typo", "true")
	const config = `
ttl:
  - {name: typo, apiVersion: batch/v1, kind: Job, selector: typo, since: {conditions: [Completed]}, after: 1d}
  - {name: jobs, preset: job, namespaceSelector: env=dev, after: 1d}
  - {name: dev, apiVersion: v1, kind: Namespace, selector: env=dev, after: 3d}`

	live := planOf(t, rig.Tidemark(t, rig.DaemonOptions{
		Config: config, Args: []string{"plan", "-n", ns, "-o", "json"}, Kubeconfig: c.KubeconfigFor(namespaceAdmin(c, t, ns)),
	}))
	want := []plan.Total{{Rule: "typo", Matched: 1, Waiting: 1}, {Rule: "jobs", Due: 1, Scheduled: 1, Matched: 3, Waiting: 1}, {Rule: "dev", Scheduled: 1, Matched: 1}}
	warning := "rule typo names the condition Completed, which was not found; did you mean Complete?"
	if !slices.Equal(live.Totals, want) || !slices.Contains(live.Warnings, warning) {
		t.Errorf("%+v, %q", live.Totals, live.Warnings)
	}

	for i := range live.Items {
		live.Items[i].Contents = nil // The dump has only some of what is in the Namespace.
	}
	for _, format := range []string{"yaml", "json"} {
		offline := planOf(t, rig.Exec(t, rig.Command{
			Path:  rig.Binary(t),
			Args:  []string{"plan", "--config.file", file(t, config), "-o", "json", "--objects", "-", file(t, c.Kubectl("get", "namespace", ns, "-o", format).OK())},
			Stdin: c.Kubectl("get", "jobs", "-n", ns, "-o", format).OK(),
		}))
		for i := range offline.Items {
			offline.Items[i].Contents = nil
		}
		if !reflect.DeepEqual(offline.Items, live.Items) || !slices.Equal(offline.Totals, live.Totals) {
			t.Errorf("from %s:\n%+v\nfrom the cluster:\n%+v", format, offline, live)
		}
	}
}
