package main

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 30, name: "sweep", title: "A sweep of 20,000 workflows", run: benchSweep})
}

// It counts requests and memory, which hardly vary, so one turn is enough.
func benchSweep(b *bench) {
	const apiVersion, kind, namespaces = "flyte.lyft.com/v1alpha1", "FlyteWorkflow", 4
	each := b.size(20_000 / namespaces)
	b.rounds = 1
	b.cluster.InstallCRD(rig.CRD{APIVersion: apiVersion, Kind: kind})
	r := b.turns(contender{tidemark, func(t rig.T, c *rig.Cluster) figures {
		for i := range namespaces {
			first := rig.Ref(apiVersion, kind, c.Namespace(), "run-"+rig.First)
			ended := time.Now().UTC().AddDate(0, 0, -2-i).Format("2006-01-02.15")
			first.SetLabels(map[string]string{"termination-status": "terminated", "completed-time": ended})
			first.Object["spec"] = map[string]any{"nodes": fmt.Sprintf("%2048s", "")}
			c.Multiply(c.Create(first), each)
		}
		proxy := c.Proxy()
		d := c.Daemon(rig.DaemonOptions{Config: "brake: none\nsweeps: [{name: flyte, preset: flyteworkflow, after: 23h}]", Kubeconfig: proxy.Kubeconfig})
		awaitRound(t, d, "tidemark_sweep_rounds_total")
		deleted := d.Metric("tidemark_sweep_deleted_objects_total")
		if left := len(c.List(apiVersion, kind, "")); left > 0 || deleted != float64(each*namespaces) {
			t.Fatalf("the round deleted %.0f workflows, and left %d", deleted, left)
		}
		return figures{"objects": deleted, "requests": workRequests(proxy), "peak MiB": d.PeakRSS() / mib}
	}})
	b.atMost("requests", r.worst(tidemark, "requests"), 199)
	b.atMost("peak MiB", r.worst(tidemark, "peak MiB"), 100)
}

func awaitRound(t rig.T, d *rig.Daemon, counter string) {
	rig.Within(t, 15*time.Minute, func() error {
		if d.Metric(counter) == 0 {
			return fmt.Errorf("%s is still 0", counter)
		}
		return nil
	})
	if d.Metric(counter, "result=failure") > 0 {
		t.Fatalf("the round failed")
	}
}

// workRequests leaves out the probes of the cluster's health, which follow time and not work.
func workRequests(proxy *rig.Proxy) (n float64) {
	for _, r := range proxy.Requests(rig.Match{}) {
		if r.Path != "/version" {
			n++
		}
	}
	return n
}
