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
	prometheus := strings.TrimSuffix(s.offers["Alerts"], "/alerts")
	for url, want := range map[string]string{
		s.offers["Page"]:                                   "Coming expiries",
		prometheus + "/api/v1/rules":                       "TidemarkNoLeader",
		prometheus + "/api/v1/query?query=tidemark_leader": `"1"]`,
	} {
		rig.Eventually(t, url+" to have "+want, func() bool {
			body, _ := rig.Fetch(t, url)
			return strings.Contains(body, want)
		})
	}
}
