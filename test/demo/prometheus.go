package main

import "github.com/tidemark/tidemark/test/rig"

func init() { register(scene{order: 90, name: "prometheus", hold: offerPrometheus}) }

func offerPrometheus(s *stage) {
	if _, err := rig.Find("prometheus"); err != nil {
		s.offer("Prometheus", "not started: with it on PATH, one scrapes the daemon and has the alerts loaded")
		return
	}
	p := rig.StartPrometheus(s, []*rig.Daemon{s.daemon})
	s.offer("Prometheus", p.URL+"/graph (also a data source for dashboards/*.json)")
	s.offer("Alerts", p.URL+"/alerts")
}
