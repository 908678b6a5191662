package reclaim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

// stockOf has a candidate for each "namespace/name=size", in order of deadline, and as much that cannot go in namespace z.
func stockOf(fixed int64, candidates ...string) *Stock {
	s := &Stock{ByNamespace: map[string]amount.Amount{"z": amount.Of(fixed)}}
	for i, text := range candidates {
		var key kube.Key
		var size int64
		_, _ = fmt.Sscan(strings.NewReplacer("/", " ", "=", " ").Replace(text), &key.Namespace, &key.Name, &size)
		s.ByNamespace[key.Namespace] = amount.Add(s.ByNamespace[key.Namespace], amount.Of(size))
		s.Candidates = append(s.Candidates, Candidate{deletion.Offer{Key: key, Deadline: time.Unix(int64(i), 0), Above: 90, Until: 75}, amount.Of(size)})
	}
	return s
}

func names(offers []deletion.Offer) string {
	var all []string
	for _, offer := range offers {
		all = append(all, offer.Key.Name)
	}
	return strings.Join(all, " ")
}

func TestChoose(t *testing.T) {
	for name, c := range map[string]struct {
		stock   *Stock
		refused int64
		want    string
	}{
		"at the threshold":                 {stockOf(70, "a/1=10", "a/2=10"), 0, ""},
		"above it, down to until":          {stockOf(61, "a/1=10", "a/2=10", "a/3=10"), 0, "1 2"},
		"from the namespace that has most": {stockOf(35, "a/1=10", "a/2=10", "b/3=15", "b/4=15", "b/5=10"), 0, "3 4"},
		"in turn, as they even out":        {stockOf(50, "a/1=12", "a/2=12", "b/3=13", "b/4=13"), 0, "3 1"},
		"a refusal starts it too":          {stockOf(60, "a/1=10", "a/2=10"), 21, "1"},
		"a large request gets its room":    {stockOf(40, "a/1=10", "a/2=10", "a/3=10"), 50, "1 2"},
		"none for one that cannot fit":     {stockOf(60, "a/1=10", "a/2=10"), 41, ""},
		"none for one that fits by now":    {stockOf(60, "a/1=10", "a/2=10"), 20, ""},
	} {
		if got := names(new(Episode).Choose(c.stock, amount.Of(100), amount.Of(c.refused))); got != c.want {
			t.Errorf("%s: chose %q, want %q", name, got, c.want)
		}
	}
}

func TestRoomIsMadeForARequestOnce(t *testing.T) {
	var e Episode
	e.Choose(stockOf(40, "a/1=10", "a/2=10", "a/3=10"), amount.Of(100), amount.Of(35))
	if got := names(e.Choose(stockOf(40+15, "a/2=10", "a/3=10"), amount.Of(100), amount.Amount{})); got != "" || e.Active() {
		t.Errorf("after other requests took the room, it chose %q", got)
	}
}

func TestWhatIsInFlightIsNotReplaced(t *testing.T) {
	stock := stockOf(51, "a/1=20", "a/2=20")
	stock.Candidates[1].InFlight = true
	if got := names(new(Episode).Choose(stock, amount.Of(100), amount.Amount{})); got != "2" {
		t.Errorf("chose %q", got)
	}
}

func TestEnoughIsChosenAndTheLastChoiceWasNeeded(t *testing.T) {
	for seed := range uint64(2000) {
		dice := rand.New(rand.NewPCG(seed, 0))
		var candidates []string
		for i := range dice.IntN(20) {
			candidates = append(candidates, fmt.Sprintf("%c/%d=%d", 'a'+dice.IntN(3), i, 1+dice.IntN(12)))
		}
		stock := stockOf(dice.Int64N(80), candidates...)
		used, last := new(stock.Used()).Value(), int64(0)
		chosen, left := new(Episode).Choose(stock, amount.Of(100), amount.Amount{}), used
		for _, offer := range chosen {
			last = stock.Candidates[slices.IndexFunc(stock.Candidates, func(c Candidate) bool { return c.Key == offer.Key })].Frees.Value()
			left -= last
		}
		if tooMany, tooFew := len(chosen) > 0 && (used <= 90 || left+last <= 75), used > 90 && left > 75 && len(chosen) < len(candidates); tooMany || tooFew {
			t.Fatalf("seed %d: of %v with %d used it chose %s", seed, candidates, used, names(chosen))
		}
	}
}

func TestAChoiceStandsWhileAllOfItIsGoingOrFreeToGo(t *testing.T) {
	for name, c := range map[string]struct {
		second deletion.Offer
		want   bool
	}{
		"it is due":                       {deletion.Offer{UID: "2", Demanded: true}, true},
		"its rule has not heard of it":    {deletion.Offer{UID: "2"}, false},
		"a halt holds it":                 {deletion.Offer{UID: "2", Demanded: true, Hold: &deletion.Hold{Reason: deletion.Halted}}, false},
		"another is offered in its stead": {deletion.Offer{UID: "3", Demanded: true}, false},
	} {
		e := Episode{chosen: []deletion.Offer{{UID: "1"}, {UID: "2"}}}
		stock := &Stock{Going: map[types.UID]bool{"1": true}, Candidates: []Candidate{{Offer: c.second}}}
		if e.Stands(stock) != c.want || new(Episode).Stands(stock) {
			t.Errorf("%s: want %t, and false without a choice", name, c.want)
		}
	}
}
