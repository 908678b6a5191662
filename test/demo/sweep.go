package main

import (
	"strings"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(scene{order: 30, name: "sweep", title: "Finished workflows go in bulk", prepare: prepareSweep, play: playSweep})
}

func prepareSweep(s *stage) {
	s.namespace("flyte")
	s.cluster.InstallCRD(rig.CRD{APIVersion: "flyte.lyft.com/v1alpha1", Kind: "FlyteWorkflow"})
	s.configure("sweeps", `
- name: flyte
  preset: flyteworkflow
  after: 3d
  every: 3s`)
}

func playSweep(s *stage) {
	const backlog = 300
	c := s.cluster
	workflow := func(name, completed string) *rig.Object {
		o := rig.Ref("flyte.lyft.com/v1alpha1", "FlyteWorkflow", "flyte", name)
		o.SetLabels(map[string]string{"termination-status": "terminated", "completed-time": completed})
		return o
	}
	daysAgo := func(days int) string { return time.Now().UTC().AddDate(0, 0, -days).Format("2006-01-02.15") }

	s.say("Flyte labels each workflow with the hour it ended. %d ended last week; three more must stay.", backlog)
	kept := workflow("audit", daysAgo(7))
	kept.SetAnnotations(map[string]string{"tidemark.dev/keep": "true"})
	spared := []*rig.Object{c.Create(kept), c.Create(workflow("recent", daysAgo(1))), c.Create(workflow("garbled", "last-week"))}
	c.CreateMany(backlog, func(i int) *rig.Object { return workflow(rig.Numbered("run-"+rig.First, i), daysAgo(7)) })

	s.say("The sweep takes them by the hundred with each request, and caches none:")
	s.daemon.WaitMetric(backlog, "tidemark_sweep_deleted_objects_total")
	rounds := "tidemark_sweep_rounds_total"
	s.daemon.WaitMetricAtLeast(s.daemon.Metric(rounds)+1, rounds)
	s.show(strings.Join(s.daemon.LogLines("Swept"), "\n"))
	s.kubectl("get", "flyteworkflows", "-n", "flyte", "-L", "completed-time").OK()
	for _, o := range spared {
		if !c.Exists(o) {
			s.Fatalf("workflow %s was deleted", o.GetName())
		}
	}
	s.say("One is marked to keep, one has a label that proves nothing, and one has two days left.")
	s.metrics("tidemark_sweep_")
}
