package schedule

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

const (
	// passOverFor is how long an object that could not be reclaimed leaves its turn to others.
	passOverFor = time.Minute
	// departedFor is how long the garbage collector is given to delete what a deleted object owned.
	departedFor = 10 * time.Minute
)

// Demand is a quota's request that an entry go now. With it the entry is due, and is deleted like any other.
type Demand struct {
	rule   *policy.Rule
	ledger kube.Key
	Quota  string
	// braked is true if a change has brought it about, and not growth.
	braked bool
	// later is true if it is only to be counted.
	later bool
}

type reclaiming struct {
	demands map[*Entry]*Demand
	// byLedger has the entries that each ledger's last demand named.
	byLedger map[kube.Key][]*Entry
	// passedOver has the entries that are not offered until some time.
	passedOver map[*Entry]policy.Instant
	// departed and departedEarlier have the objects that have gone since rotatedAt, and in the period before, by scope.
	departed, departedEarlier map[kube.Key][]deletion.Offer
	rotatedAt                 policy.Instant
}

// DemandOn returns the demand by which an entry is due before its deadline, or nil. A demand lapses
// by itself when the object is renewed, spared or given a TTL of its own, and when the window closes.
func (b *Schedule) DemandOn(e *Entry, now policy.Instant) *Demand {
	d := b.reclaiming.demands[e]
	if d == nil || d.later || d.rule != e.Rule || e.Spared {
		return nil
	}
	if e.ReclaimFrom() == 0 || now < e.ReclaimFrom() || now >= e.Deadline || !b.Allows(e.Rule, now) {
		return nil
	}
	return d
}

func (b *Schedule) offerOf(e *Entry) deletion.Offer {
	return deletion.Offer{
		Resource: b.Resource.GroupResource(), Key: e.Key(), UID: e.Identity().UID,
		Cascades: e.PropagationPolicy() != metav1.DeletePropagationOrphan,
	}
}

// depart drops an entry whose object has gone. What it owned counts as freed until that follows.
func (b *Schedule) depart(e *Entry, now policy.Instant) {
	if r := &b.reclaiming; e.Rule != nil && e.Rule.Reclaims() {
		r.rotate(now)
		offer := b.offerOf(e)
		offer.Going = true
		r.departed[e.Scope.Key] = append(r.departed[e.Scope.Key], offer)
	}
	b.drop(e, now)
}

func (r *reclaiming) rotate(now policy.Instant) {
	if now.Sub(r.rotatedAt) > departedFor {
		r.departed, r.departedEarlier, r.rotatedAt = map[kube.Key][]deletion.Offer{}, r.departed, now
	}
}

// Offers adds the objects of a scope that may go early or are going, and reports whether that is all of them.
// hearing has the rules whose halt is about demands, and must go on hearing them.
func (b *Schedule) Offers(
	offers []deletion.Offer, ledger, key kube.Key, current bool, hearing map[*policy.Rule]bool, now policy.Instant,
) (_ []deletion.Offer, complete bool) {
	b.reclaiming.rotate(now)
	offers = append(append(offers, b.reclaiming.departedEarlier[key]...), b.reclaiming.departed[key]...)
	current = current && !b.Waits(key.Namespace)
	if complete = current; b.scopes[key] == nil {
		return offers, complete
	}
	for _, e := range b.scopes[key].entries {
		if e.Rule == nil || !e.Rule.Active || e.Rule.OnlyLogs {
			continue
		}
		offer, d, hold := b.offerOf(e), b.DemandOn(e, now), b.gateOf(e)
		switch offer.Demanded = d != nil && d.ledger == ledger; {
		case e.Gone || e.State == policy.Terminating || !offer.Demanded && (d != nil || e.InFlight || e.Phase == PhaseDue):
			// Another ledger's demand that a brake has stopped may yet be withdrawn.
			offer.Going, complete = true, complete && e.Phase != PhaseBlocked
		case e.ReclaimFrom() == 0 || e.Spared || now >= e.Deadline:
			continue
		// What is demanded stays on offer, since withdrawing it would release the brake that counts it.
		case !offer.Demanded && (!current || hold != nil && (hold.Reason != deletion.Halted || !hearing[e.Rule])):
			complete = false
			continue
		default:
			offer.From, offer.Deadline = max(e.ReclaimFrom(), b.reclaiming.passedOver[e]).Time(), e.Expiry().Time()
			if !b.Allows(e.Rule, now) {
				offer.From, complete = b.Calendar(e.Rule).Deadline(offer.From, now.Time()), false
			}
			offer.Above, offer.Until, offer.InFlight, offer.Hold = e.Rule.Reclaim.Above, e.Rule.Reclaim.Until, e.InFlight, hold
		}
		offers = append(offers, offer)
	}
	return offers, complete
}

// ReplaceDemand makes due what a ledger's demand names of this kind, and lets the rest of its last one wait again.
// It returns the rules whose brakes have to count.
func (b *Schedule) ReplaceDemand(asked deletion.Demand, now policy.Instant) (braked []*policy.Rule) {
	r, named, fresh := &b.reclaiming, map[*Entry]bool{}, []*Entry{}
	var namespaces []string
	for i, offer := range slices.Concat(asked.Objects, asked.Later) {
		e := b.Get(offer.Key)
		if offer.Resource != b.Resource.GroupResource() || e == nil || e.Identity().UID != offer.UID {
			continue
		}
		later := i >= len(asked.Objects)
		if named[e] = true; later && b.Demanded(e) || b.DemandOn(e, now) != nil || now < r.passedOver[e] || b.Waits(offer.Key.Namespace) {
			continue
		}
		fresh = append(fresh, e)
		delete(r.passedOver, e)
		if r.demands[e] = (&Demand{e.Rule, asked.Ledger, asked.Quota, asked.Braked, later}); asked.Braked {
			braked, namespaces = append(braked, e.Rule), append(namespaces, e.Scope.Key.Namespace)
		}
	}
	b.Uncounted = b.Uncounted.With(informer.In(namespaces...))
	for _, e := range fresh {
		b.requeue(e, now)
	}
	for _, e := range r.byLedger[asked.Ledger] {
		if d := r.demands[e]; !named[e] && d != nil && d.ledger == asked.Ledger {
			b.withdrawDemand(e, now)
		}
	}
	if delete(r.byLedger, asked.Ledger); len(named) > 0 {
		r.byLedger[asked.Ledger] = slices.Collect(maps.Keys(named))
	}
	return slices.Compact(braked)
}

// Demanded reports whether a quota has asked for an entry, whether or not the window is open.
func (b *Schedule) Demanded(e *Entry) bool {
	d := b.reclaiming.demands[e]
	return d != nil && d.rule == e.Rule
}

// Braked reports whether a change has brought that about, and it has yet to be counted.
func (b *Schedule) Braked(e *Entry) bool { return b.Demanded(e) && b.reclaiming.demands[e].braked }

func (b *Schedule) withdrawDemand(e *Entry, now policy.Instant) {
	b.dequeue(e)
	if delete(b.reclaiming.demands, e); now < e.Deadline && e.rare != nil {
		e.rare.failures, e.rare.hold = 0, nil
	}
	e.trim()
	b.enqueue(e, now)
}

// PassOver takes the demand off an entry that cannot go just now, so that the quota picks another.
func (b *Schedule) PassOver(e *Entry, now policy.Instant) {
	if b.DemandOn(e, now) != nil {
		b.reclaiming.passedOver[e] = now.Add(passOverFor)
		b.withdrawDemand(e, now)
	}
}
