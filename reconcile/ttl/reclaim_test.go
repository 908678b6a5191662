package ttl

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
)

func TestABrakeCountsWhatAChangeTakesOrStillAsksFor(t *testing.T) {
	t.Parallel()
	// Each demand is a range of the things, and replaces the last. The rule halts past three.
	for name, c := range map[string]struct {
		demands [][2]int
		// Deletions are refused, unless they work or hang. With later, the first demand is only announced.
		work, hang, later bool
		halts             bool
	}{
		"a demand that is withdrawn and repeated":             {demands: [][2]int{{0, 3}, {0, 0}, {0, 3}}},
		"others in place of the first":                        {demands: [][2]int{{0, 3}, {3, 6}}},
		"more beside the first":                               {demands: [][2]int{{0, 3}, {0, 4}}, halts: true},
		"more in place of the first":                          {demands: [][2]int{{0, 3}, {3, 7}}, halts: true},
		"more after the first have gone":                      {demands: [][2]int{{0, 3}, {3, 4}}, work: true, halts: true},
		"more while the first may yet go":                     {demands: [][2]int{{0, 3}, {3, 4}}, hang: true, halts: true},
		"more after an announcement, which is not made twice": {demands: [][2]int{{0, 3}, {3, 4}}, later: true, halts: true},
	} {
		withEngine(t, func(r *running) {
			for i := range 8 {
				r.thing("a", strconv.Itoa(i))
			}
			r.after("7d, maxNewlyOverdue: 3, reclaim: {after: 1s}")
			ledger := kube.Key{Name: "ledger"}
			offers, _ := r.engine.Offers(ledger, "", []string{"a"})
			slices.SortFunc(offers, func(a, b deletion.Offer) int { return cmp.Compare(a.Key.Name, b.Key.Name) })
			if c.hang {
				r.on("delete", things, func() int { time.Sleep(10 * time.Second); return 0 })
			} else if !c.work {
				r.refuseAll("delete", things.Name, http.StatusServiceUnavailable)
			}
			for i, d := range c.demands {
				demand := deletion.Demand{Ledger: ledger, Objects: offers[d[0]:d[1]], Braked: true}
				if c.later && i == 0 {
					demand.Objects, demand.Later = nil, demand.Objects
				}
				r.engine.Reclaim(demand)
				pass(time.Second)
			}
			if halted := len(r.halts()) > 0; halted != c.halts {
				t.Errorf("%s: halted is %t", name, halted)
			}
			pass(time.Minute)
		})
	}
}
