package availability_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestEachNodeAndTheDeploymentDoOnlyTheirOwnWork(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, disk := c.Namespace(), t.TempDir()
	config := fmt.Sprintf(`
ttl:
  - {name: node-pods, runOn: node, apiVersion: v1, kind: Pod, since: creation, namespaces: [%[1]s], after: 0s, selector: done}
  - {name: cluster-maps, apiVersion: v1, kind: ConfigMap, namespaces: [%[1]s], after: 0s}
externals:
  - {name: node-disk, runOn: node, owner: {apiVersion: v1, kind: Pod},
     directory: {root: %[2]q, layout: "{namespace}/{name}"}, every: 1s, startupDelay: 0s, grace: 1s}`, ns, disk)
	pod := func(name, node string) *rig.Object {
		o := rig.Pod(ns, name)
		o.Object["spec"].(map[string]any)["nodeName"] = node
		rig.WriteFile(t, filepath.Join(disk, ns, name, "data"), "data")
		return c.Create(o)
	}
	onDisk := func(o *rig.Object) bool {
		_, err := os.Stat(filepath.Join(disk, ns, o.GetName()))
		return err == nil
	}
	// With no kubelet, a bound Pod that was deleted stays, terminating.
	deleted := func(o *rig.Object) bool {
		stored := c.Get(o)
		return stored == nil || stored.GetDeletionTimestamp() != nil
	}
	here, running := c.Label(pod("here", "node-a"), "done", "true"), pod("running", "node-a")
	there := c.Label(pod("there", "node-b"), "done", "true")
	configMap := c.Create(rig.ConfigMap(ns, "due"))

	proxy := c.Proxy()
	node := c.Daemon(rig.DaemonOptions{Config: config, Kubeconfig: proxy.Kubeconfig, Args: []string{"--node=node-a"}})
	node.WaitLog("Skipping", "cluster-maps")
	rig.Eventually(t, "this node's Pod to be deleted", func() bool { return deleted(here) })
	node.WaitMetric(3, "tidemark_external_items")
	c.Delete(here)
	node.WaitLog("waits for the approval")
	rig.Consistently(t, 2*time.Second, "its directory waits for the approval", func() bool { return onDisk(here) })
	c.Approve("node-disk", regexp.MustCompile(`--digest=\w+`).FindString(node.Logs()))
	rig.Eventually(t, "its directory to go", func() bool { return !onDisk(here) })
	if deleted(there) || !c.Exists(configMap) || !onDisk(running) || !onDisk(there) {
		t.Error("the node touched what is not its own, or what has a live owner")
	}
	for _, request := range proxy.Requests(rig.Match{Resource: "pods"}) {
		if (request.Verb == "list" || request.Verb == "watch") && request.Query.Get("fieldSelector") != "spec.nodeName=node-a" {
			t.Errorf("a node sent a %s for the whole cluster's Pods", request.Verb)
		}
	}
	if proxy.Count(leases)+proxy.Count(rig.Match{Resource: "configmaps"}) > 0 || node.Metrics().Has("tidemark_leader") {
		t.Error("a node takes part in the election, or reads for the Deployment's rules")
	}
	node.Stop()

	c.Delete(running)
	deployment := c.Daemon(rig.DaemonOptions{Config: config})
	deployment.WaitLog("Skipping", "node-pods")
	deployment.WaitLog("Skipping", "node-disk")
	c.WaitGone(configMap)
	rig.Consistently(t, 3*time.Second, "the Deployment leaves the nodes' work alone", func() bool { return !deleted(there) && onDisk(running) })
}
