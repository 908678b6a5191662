package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/test/rig"
)

func sweeps(w *world) {
	old := rig.ConfigMap(w.namespace, "old")
	old.SetLabels(map[string]string{"state": "done", "ended": "2020-01-02.03"})
	w.eu.Create(old)
	w.us.Create(old)
	w.joinBoth()
	d := w.daemon(w.config(fmt.Sprintf(`
sweeps:
  - {name: done, apiVersion: v1, kind: ConfigMap, namespaces: [%s], selector: state=done,
     since: {label: ended, layout: "2006-01-02.15"}, after: 1h, every: 1s}`, w.namespace)))
	w.eu.WaitGone(old)
	w.us.WaitGone(old)
	d.WaitMetric(1, "tidemark_sweep_deleted_objects_total", "cluster=eu")
	d.WaitMetric(1, "tidemark_sweep_deleted_objects_total", "cluster=us")
	w.leave("us")
	w.expectNoLeak(d, "tidemark_sweep_rounds_total")
}

func outsideData(w *world) {
	root := w.t.TempDir()
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(root, w.namespace, name))
		return err == nil
	}
	// The owners exist only in the cluster that the rule names.
	for _, name := range []string{"kept", "also-kept", "goes"} {
		w.us.Create(rig.ConfigMap(w.namespace, name))
		rig.WriteFile(w.t, filepath.Join(root, w.namespace, name, "data"), "data")
	}
	w.joinBoth()
	d := w.daemon(w.config(fmt.Sprintf(`
externals:
  - {name: scratch, cluster: us, brake: {items: 10}, owner: {apiVersion: v1, kind: ConfigMap},
     directory: {root: %q, layout: "{namespace}/{name}"}, every: 1s, startupDelay: 0s, grace: 1s}`, root)))
	d.WaitMetric(3, "tidemark_external_items", "cluster=us")
	w.us.Delete(rig.ConfigMap(w.namespace, "goes"))
	rig.Eventually(w.t, "an orphan to go", func() bool { return !exists("goes") })

	intact := func() bool { return exists("kept") && exists("also-kept") }
	w.leave("us")
	w.expectNoLeak(d, "tidemark_external_items")
	rig.Consistently(w.t, 3*time.Second, "a departed cluster's data stays", intact)

	w.join("us", w.eu.Kubeconfig)
	d.WaitMetric(1, "tidemark_external_halted", "cluster=us")
	rig.Consistently(w.t, 3*time.Second, "the data stays when another cluster takes the name", intact)
}

func quotas(w *world) {
	limits := map[*rig.Cluster]int{w.eu: 1, w.us: 3}
	for c, limit := range limits {
		c.ApplyFiles("deploy/crds/*.yaml")
		c.Apply(`
apiVersion: tidemark.dev/v1alpha1
kind: CustomQuota
metadata: {namespace: %s, name: maps}
spec: {limit: "%d", sources: [{kind: ConfigMap, op: count}]}`, w.namespace, limit)
	}
	w.joinBoth()
	address := rig.Address(w.t)
	d := w.eu.Daemon(rig.DaemonOptions{Config: w.config(""), Args: []string{
		"--webhook.listen-address=" + address, "--webhook.url=https://" + address, "--webhook.drain=0s",
	}})
	for c, limit := range limits {
		quota := rig.Ref("tidemark.dev/v1alpha1", "CustomQuota", w.namespace, "maps")
		c.WaitFor(quota, "to be ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })
		for i := range limit {
			c.Create(rig.ConfigMap(w.namespace, fmt.Sprintf("map-%d", i)))
		}
		if _, err := c.TryCreate(rig.ConfigMap(w.namespace, "over")); !apierrors.IsForbidden(err) {
			w.t.Errorf("a create over the limit of %d: %v", limit, err)
		}
	}
	d.WaitMetric(1, "tidemark_quota_used", "cluster=eu")
	d.WaitMetric(3, "tidemark_quota_used", "cluster=us")
	w.leave("us")
	w.expectNoLeak(d, "tidemark_quota_used")
}
