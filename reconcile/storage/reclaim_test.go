package storage

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
)

var jobs, pods = schema.GroupResource{Group: "batch", Resource: "jobs"}, kube.Pods.GroupResource()

// jobRule offers Jobs of 1 MiB, each of which owns a Pod of 1 MiB. It deletes what is demanded, unless the brake waits for an approval.
type jobRule struct {
	offers   []deletion.Offer
	last     deletion.Demand
	approved bool
}

func (r *jobRule) ReclaimPolicy() deletion.ReclaimPolicy {
	return deletion.ReclaimPolicy{Digest: "a", Above: 90, Known: true}
}

func (r *jobRule) Offers(kube.Key, string, []string) ([]deletion.Offer, bool) {
	return slices.Clone(r.offers), true
}

func (r *jobRule) Reclaim(d deletion.Demand) {
	r.last = d
	for i := range r.offers {
		r.offers[i].Demanded = slices.ContainsFunc(d.Objects, func(o deletion.Offer) bool { return o.UID == r.offers[i].UID })
	}
	r.offers = slices.DeleteFunc(r.offers, func(o deletion.Offer) bool { return o.Demanded && (!d.Braked || r.approved) })
}

func (r *jobRule) grow(to int) {
	for i := len(r.offers); i < to; i++ {
		r.offers = append(r.offers, deletion.Offer{
			Resource: jobs, UID: types.UID(fmt.Sprint(i)), Deadline: epoch.Add(time.Duration(i) * time.Hour), Above: 90, Until: 75,
		})
	}
}

func (r *jobRule) sample() Sample {
	u := usage{objects: float64(len(r.offers)), bytes: float64(len(r.offers) * mib)}
	return Sample{kinds: map[schema.GroupResource]usage{jobs: u, pods: u}}
}

// run has the live bytes measured only every two minutes. With a limit of 1,000 MiB, `above` is at 360 Jobs and `until` at 300.
func (r *jobRule) run(state *reclaiming) {
	var s Sample
	for passed := time.Duration(0); passed < time.Hour; passed += 30 * time.Second {
		if passed%(2*time.Minute) == 0 {
			s = r.sample()
		}
		state.step(s, 1000*mib, epoch.Add(passed))
	}
}

func TestGrowthReclaimsTheNearestDeadlinesAndLittleMoreThanIsNeeded(t *testing.T) {
	rule := &jobRule{}
	state := &reclaiming{rules: rule}
	rule.grow(355)
	if rule.run(state); len(rule.offers) != 355 {
		t.Fatalf("%d are left although there was room", len(rule.offers))
	}
	rule.grow(380)
	rule.run(state)
	if left := len(rule.offers); left > 300 || left < 295 || rule.offers[0].UID != types.UID(fmt.Sprint(380-left)) {
		t.Errorf("%d are left, from %s", left, rule.offers[0].UID)
	}
}

func TestALimitThatIsNewGoesBeforeTheBrakeAndItsDemandEndsWithIt(t *testing.T) {
	rule := &jobRule{}
	state := &reclaiming{rules: rule}
	rule.grow(380)
	if rule.run(state); !rule.last.Braked || len(rule.last.Objects)+len(rule.last.Later) < 80 || len(rule.offers) != 380 {
		t.Errorf("%d are demanded and %d may follow, braked: %t", len(rule.last.Objects), len(rule.last.Later), rule.last.Braked)
	}
	if state.step(rule.sample(), 2000*mib, epoch.Add(time.Hour)); len(rule.last.Objects)+len(rule.last.Later) > 0 {
		t.Error("the demand outlasts the low limit")
	}
}

func TestAnApprovedDemandGoesInRoundsAndEndsWhenThereIsRoom(t *testing.T) {
	rule := &jobRule{}
	state := &reclaiming{rules: rule}
	rule.grow(480)
	rule.run(state)
	rule.approved = true
	if rule.run(state); len(rule.offers) > 300 || len(rule.offers) < 295 {
		t.Errorf("%d are left, and there is room for 300", len(rule.offers))
	}
}

func TestAHaltOfWhatWouldFollowOutlastsTheFirstRound(t *testing.T) {
	rule := &jobRule{approved: true}
	state := &reclaiming{rules: rule}
	rule.grow(480)
	for i := 48; i < 480; i++ {
		rule.offers[i].Hold = &deletion.Hold{Reason: deletion.Halted} // These are another rule's.
	}
	if rule.run(state); len(rule.offers) != 432 || !rule.last.Braked || len(rule.last.Later) == 0 {
		t.Errorf("%d are left, and the brake counts %d", len(rule.offers), len(rule.last.Later))
	}
}

func TestASeriesThatOutlivedItsKindIsNotLive(t *testing.T) {
	rule := &jobRule{}
	rule.grow(3)
	if live := rule.sample().only([]kube.Served{{Resource: kube.Pods}}).live(); live != 3*mib {
		t.Error(live)
	}
}
