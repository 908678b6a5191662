package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(scene{order: 10, name: "ttl", title: "Objects go when their time is up", prepare: prepareExpiry, play: playExpiry})
}

func prepareExpiry(s *stage) {
	s.namespace("etl")
	s.cluster.InstallCRD(rig.CRD{APIVersion: "market.example.org/v1", Kind: "Bid"})
	s.configure("ttl", `
- name: failed-jobs
  preset: job
  outcome: failed
  namespaces: [etl]
  after: 7d
- name: jobs
  preset: job
  namespaces: [etl]
  after: 6s
- name: bids
  apiVersion: market.example.org/v1
  kind: Bid
  since: {conditions: [Complete]}
  afterField: .spec.ttlSecondsAfterFinished`)
}

func playExpiry(s *stage) {
	c, now := s.cluster, time.Now()
	job := func(name string) *rig.Object { return c.Create(rig.Job("etl", name)) }

	s.say("Five Jobs: two succeeded, one failed, one is marked to keep and one still runs. And a Bid, a custom resource with a TTL in its spec.")
	due := []*rig.Object{
		c.FinishJob(job("extract"), rig.Succeeded, now),
		c.FinishJob(c.Annotate(job("load"), "tidemark.dev/ttl", "10s"), rig.Succeeded, now),
		c.Apply(`
apiVersion: market.example.org/v1
kind: Bid
metadata: {namespace: etl, name: lot-42}
spec: {ttlSecondsAfterFinished: 8}
status: {conditions: [{type: Complete, status: "True", lastTransitionTime: %q}]}`, rig.Timestamp(now)),
	}
	spared := []*rig.Object{
		c.FinishJob(job("transform"), rig.Failed, now),
		c.FinishJob(c.Annotate(job("audit"), "tidemark.dev/keep", "true"), rig.Succeeded, now),
		job("backfill"),
	}

	s.tidemark("plan")
	s.tidemark("explain", "job/load", "-n", "etl")

	s.say("Each has a timer of its own:")
	watchExpiry(s, due)

	s.say("The failed Job has a week left. The kept one and the running one have no deadline.")
	s.kubectl("get", "jobs,bids", "-n", "etl").OK()
	for _, o := range spared {
		if !c.Exists(o) {
			s.Fatalf("Job %s was deleted", o.GetName())
		}
	}
	s.metrics("tidemark_ttl_tracked_objects", "tidemark_ttl_deleted_objects_total")
}

// watchExpiry prints a line with the daemon's counts as each object goes.
func watchExpiry(s *stage, due []*rig.Object) {
	for deleted := 1; len(due) > 0; deleted++ {
		var i int
		rig.Eventually(s, "an object to expire", func() bool {
			i = slices.IndexFunc(due, func(o *rig.Object) bool { return !s.cluster.Exists(o) })
			return i >= 0
		})
		at := time.Now().UTC().Format("15:04:05.0")
		var tracked, total float64
		rig.Eventually(s, "the deletion to be counted", func() bool {
			metrics := s.daemon.Metrics()
			tracked, total = 0, 0
			for _, rule := range []string{"rule=failed-jobs", "rule=jobs", "rule=bids"} {
				tracked += metrics.Sum("tidemark_ttl_tracked_objects", rule)
				total += metrics.Sum("tidemark_ttl_deleted_objects_total", rule)
			}
			return total >= float64(deleted)
		})
		s.show(fmt.Sprintf("%s  %-12s is gone    tracked %.0f, deleted %.0f", at, due[i].GetKind()+" "+due[i].GetName(), tracked, total))
		due = slices.Delete(due, i, i+1)
	}
}
