package main

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

// The scenes are left out: they are paced for a reader, on a machine with time to spare.
func TestAHeldDemoOffersThePageAndAPrometheusWithTheAlerts(t *testing.T) {
	rig.Program(t, "prometheus")
	s := perform(t, []scene{{hold: offerPrometheus}}, true)
	prometheus, _, _ := strings.Cut(s.offers["Prometheus"], " ")
	for url, want := range map[string]string{
		s.offers["Page"]:                                   "Coming expiries",
		s.offers["Alerts"]:                                 "",
		prometheus + "/api/v1/rules":                       "TidemarkNoLeader",
		prometheus + "/api/v1/query?query=tidemark_leader": `"1"]`,
	} {
		rig.Eventually(t, url+" to have "+want, func() bool {
			body, err := rig.Fetch(t, url)
			return err == nil && strings.Contains(body, want)
		})
	}
}

func TestTheDaemonTakesTheConfigOfAllScenes(t *testing.T) {
	var prepared []scene
	for _, s := range scenes {
		prepared = append(prepared, scene{prepare: s.prepare})
	}
	perform(t, prepared, false).daemon.WaitMetric(1, "tidemark_config_last_reload_successful")
}
