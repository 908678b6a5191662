package main

import (
	"os/exec"

	"github.com/tidemark/tidemark/test/rig"
)

func init() { register(scene{order: 90, name: "prometheus", hold: offerPrometheus}) }

func offerPrometheus(s *stage) {
	// An installed one comes first, since the build that the rig fetches has no web UI.
	program, err := exec.LookPath("prometheus")
	if err != nil {
		program, err = rig.Find("prometheus")
	}
	if err != nil {
		s.offer("Prometheus", "not started: with it on PATH, one scrapes the daemon and has the alerts loaded")
		return
	}
	p := rig.StartPrometheus(s, program, []*rig.Daemon{s.daemon})
	rig.Eventually(s, "the first scrape", func() bool { return len(p.Query("tidemark_leader")) > 0 })
	note, alerts := "", "/alerts"
	if _, err := rig.Fetch(s, p.URL+alerts); err != nil {
		note, alerts = "; this build has no web UI", "/api/v1/alerts"
	}
	s.offer("Prometheus", p.URL+" (a data source for dashboards/*.json"+note+")")
	s.offer("Alerts", p.URL+alerts)
}
