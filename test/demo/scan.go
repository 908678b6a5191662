package main

import (
	"strings"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// The scene plays while the others prepare, since a newcomer scans before there is a config or a daemon.
func init() { register(scene{order: 0, name: "scan", prepare: playScan}) }

const oldJobs, recentJobs, helmRevisions = 300, 40, 25

func makeAMess(s *stage) {
	c, ci, shop := s.cluster, s.namespace("nightly"), s.namespace("shop")
	c.Multiply(c.FinishJob(c.Create(rig.Job(ci, "build"+rig.First)), rig.Succeeded, time.Now().AddDate(0, 0, -40)), oldJobs)
	c.Multiply(c.FinishJob(c.Create(rig.Job(ci, "test"+rig.First)), rig.Failed, time.Now().AddDate(0, 0, -2)), recentJobs)
	for revision := 1; revision <= helmRevisions; revision++ {
		status := "superseded"
		if revision == helmRevisions {
			status = "deployed"
		}
		c.Apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: sh.helm.release.v1.shop.v%d, labels: {owner: helm, name: shop, version: "%[2]d", status: %s}}}`,
			shop, revision, status)
	}
	c.Multiply(c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {settings: %s}}", shop, "settings"+rig.First, strings.Repeat("x", 4000)), 60)
	c.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: import}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 500Gi}}}}", shop)
}

func playScan(s *stage) {
	s.heading("What fills the cluster, and which rules would help")
	s.say("A cluster that nobody has tidied for a while. The scan needs no config, and changes nothing.")
	makeAMess(s)
	run := func(command, config string, args ...string) string {
		s.prompt("tidemark " + command)
		output := s.cluster.Tidemark(config, args...).OK()
		s.show(output)
		return output
	}
	run("scan", "", "scan")
	config := run("scan -o config | tee suggested.yaml", "", "scan", "-o", "config")
	run("plan --summary --config.file=suggested.yaml", config, "plan", "--summary")

	s.say("That is what we want. The rules wait for an approval of what is overdue; in a single pass, --force gives it.")
	for _, rule := range []string{"finished-jobs", "helm-history"} {
		s.prompt("tidemark once --rule=" + rule + " --force --config.file=suggested.yaml")
		s.cluster.Tidemark(config, "once", "--rule="+rule, "--force").OK()
	}
	jobs, revisions := len(s.cluster.List("batch/v1", "Job", "nightly")), len(s.cluster.List("v1", "Secret", "shop"))
	s.say("Of %d Jobs the %d recent ones are left, and of %d Helm revisions the last %d.", oldJobs+recentJobs, jobs, helmRevisions, revisions)
	if jobs != recentJobs || revisions != 6 {
		s.Fatalf("the suggested rules did not free what the scan said")
	}
}
