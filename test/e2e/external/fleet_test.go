package external_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestLosingAClusterNeverDeletesItsData(t *testing.T) {
	c, disk := newDisk(t)
	owners := disk.own("a", "b", "c")
	fleet, p, other := t.TempDir(), c.Proxy(), c.Proxy()
	member := rig.WriteFile(t, filepath.Join(fleet, "east.yaml"), rig.ReadFile(t, p.Kubeconfig))
	rig.WriteFile(t, filepath.Join(fleet, "west.yaml"), rig.ReadFile(t, other.Kubeconfig))
	config := disk.config(rounds+", cluster: east") + "\nclusters: {kubeconfigDir: " + fleet + "}"
	d := start(c, rig.DaemonOptions{Config: config})
	d.WaitMetric(3, "tidemark_external_items", "cluster=east")

	// The cluster fails just as an owner's data falls due, and then leaves the fleet.
	gate := p.Hold(rig.Match{Verb: "get", Resource: "configmaps"})
	c.Delete(owners[0])
	gate.Wait()
	p.Down()
	gate.Release()
	d.WaitMetricAtLeast(2, "tidemark_external_rounds_total", "result=failure")
	rig.Must(t, os.Remove(member))
	d.WaitLog("the fleet has no cluster east")
	if d.Metrics().Has("tidemark_external_items") || other.Count(rig.Match{Resource: "configmaps"}) > 0 {
		t.Error("the rule outlived its cluster, or moved to another")
	}
	says(t, c.Tidemark(config, "once"), 1, "the fleet has no cluster east")
	disk.expect("a", "b", "c")

	rig.WriteFile(t, member, rig.ReadFile(t, c.Kubeconfig))
	disk.waitGone("a")
	disk.expect("b", "c")
}

func TestOnlyAProcessOnTheNodeCleansItsDisk(t *testing.T) {
	c, disk := newDisk(t)
	pods := map[string]*rig.Object{}
	for name, node := range map[string]string{"ends": "here", "stays": "here", "moved": "there"} {
		pod := rig.Pod(disk.namespace, name)
		pod.Object["spec"].(map[string]any)["nodeName"] = node
		pods[name] = c.Create(pod)
		disk.fill(name)
	}
	config, p := strings.Replace(disk.config(rounds+", runOn: node"), "ConfigMap", "Pod", 1), c.Proxy()

	deployment := c.Daemon(rig.DaemonOptions{Config: config})
	deployment.WaitLog("Skipping a rule", "scratch")
	d := start(c, rig.DaemonOptions{Config: config, Kubeconfig: p.Kubeconfig, Args: []string{"--node=here"}})
	d.WaitLog("Adopted the root")
	c.Delete(pods["ends"])
	disk.waitGone("ends")
	rig.Eventually(t, "a live read of the Pod on another node", func() bool { return p.Count(rig.Match{Verb: "get", Name: "moved"}) > 0 })
	rig.Consistently(t, time.Second, "live Pods keep their data", func() bool { return disk.has("stays") && disk.has("moved") })

	for _, r := range p.Requests(rig.Match{Resource: "pods"}) {
		if r.Verb != "get" && r.Query.Get("fieldSelector") != "spec.nodeName=here" {
			t.Errorf("a %s covers other nodes", r.Verb)
		}
	}
	if deployment.Metrics().Has("tidemark_external_items") {
		t.Error("the rule also runs without --node")
	}
}
