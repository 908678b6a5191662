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
		gone    bool
		halts   bool
	}{
		"a demand that is withdrawn and repeated": {demands: [][2]int{{0, 3}, {0, 0}, {0, 3}}},
		"others in place of the first":            {demands: [][2]int{{0, 3}, {3, 6}}},
		"more beside the first":                   {demands: [][2]int{{0, 3}, {0, 4}}, halts: true},
		"more in place of the first":              {demands: [][2]int{{0, 3}, {3, 7}}, halts: true},
		"more after the first have gone":          {demands: [][2]int{{0, 3}, {3, 4}}, gone: true, halts: true},
	} {
		withEngine(t, func(r *running) {
			for i := range 8 {
				r.thing("a", strconv.Itoa(i))
			}
			r.after("7d, maxNewlyOverdue: 3, reclaim: {after: 1s}")
			ledger := kube.Key{Name: "ledger"}
			offers, _ := r.engine.Offers(ledger, "", []string{"a"})
			slices.SortFunc(offers, func(a, b deletion.Offer) int { return cmp.Compare(a.Key.Name, b.Key.Name) })
			if !c.gone {
				r.refuseAll("delete", things.Name, http.StatusServiceUnavailable)
			}
			for _, d := range c.demands {
				r.engine.Reclaim(deletion.Demand{Ledger: ledger, Objects: offers[d[0]:d[1]], Braked: true})
				pass(time.Second)
			}
			if halted := len(r.halts()) > 0; halted != c.halts {
				t.Errorf("%s: halted is %t", name, halted)
			}
		})
	}
}
