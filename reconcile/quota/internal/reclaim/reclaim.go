// Package reclaim decides which objects go early to make room in one ledger. It does no I/O and reads no clock.
package reclaim

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

// Candidate is an object that may go now, and the room that this would free.
type Candidate struct {
	deletion.Offer
	Frees amount.Amount
}

// Stock is a ledger's usage at one moment, less what is already on its way out.
type Stock struct {
	ByNamespace map[string]amount.Amount
	Candidates  []Candidate
	// Going has the offered objects that are being deleted, or have just been.
	Going map[types.UID]bool
}

func (s *Stock) Used() (used amount.Amount) {
	for _, sum := range s.ByNamespace {
		used = amount.Add(used, sum)
	}
	return used
}

// Reclaimable returns what all the candidates would free, and the part of it that no halt keeps.
func (s *Stock) Reclaimable() (all, available amount.Amount) {
	for _, c := range s.Candidates {
		if all = amount.Add(all, c.Frees); c.Hold == nil {
			available = amount.Add(available, c.Frees)
		}
	}
	return all, available
}

// Episode lasts from when a ledger needs room until all that was chosen has gone. The zero value has not begun.
type Episode struct {
	// peak is the most that was used, so that reclaiming goes on below `above`, down to `until`.
	peak amount.Amount
	// wanted is the size of the last refused request that reclaiming could let in.
	wanted amount.Amount
	chosen []deletion.Offer
}

// Active reports whether the last call of Choose chose anything.
func (e *Episode) Active() bool { return len(e.chosen) > 0 }

// Finish ends the episode if all that it last chose is going, and reports that. What has arrived since then
// would otherwise keep it alive, and usage at `until`.
func (e *Episode) Finish(stock *Stock) bool {
	if !e.Active() || slices.ContainsFunc(e.chosen, func(o deletion.Offer) bool { return !stock.Going[o.UID] }) {
		return false
	}
	*e = Episode{}
	return true
}

// Stands reports whether all that it last chose is going, or free to go. What it adds is then due to growth or age.
func (e *Episode) Stands(stock *Stock) bool {
	free := maps.Clone(stock.Going)
	for _, c := range stock.Candidates {
		free[c.UID] = c.Demanded && c.Hold == nil
	}
	return e.Active() && !slices.ContainsFunc(e.chosen, func(o deletion.Offer) bool { return !free[o.UID] })
}

func Above(used, limit amount.Amount, percent int) bool {
	return amount.Less(amount.Times(limit, int64(percent)), amount.Times(used, 100))
}

// Choose returns what has to go, in order: each time the nearest deadline of the namespace that uses most.
// Refused is the size of a request that was refused since the last call, or 0.
func (e *Episode) Choose(stock *Stock, limit, refused amount.Amount) (chosen []deletion.Offer) {
	used := stock.Used()
	if amount.Less(e.peak, used) {
		e.peak = used
	}
	short := amount.Excess(amount.Add(used, refused), limit)
	reclaimable, _ := stock.Reclaimable()
	justRefused := !refused.IsZero() && !short.IsZero() && !amount.Less(reclaimable, short)
	if justRefused {
		e.wanted = refused
	}
	needed := func(c *Candidate) bool {
		if e.wanted.IsZero() && !Above(e.peak, limit, c.Above) {
			return false
		}
		// Room is made for a request once. If it then comes back and takes that room, no more is made for it.
		forRequest := !e.wanted.IsZero() && (justRefused || c.Demanded) && amount.Less(limit, amount.Add(used, e.wanted))
		return forRequest || Above(used, limit, c.Until)
	}

	// What may already be beyond recall comes first, so that nothing else is chosen in its place.
	left, waiting := maps.Clone(stock.ByNamespace), slices.Clone(stock.Candidates)
	slices.SortFunc(waiting, nearestFirst)
	waiting = slices.DeleteFunc(waiting, func(c Candidate) bool {
		if c.InFlight && needed(&c) {
			chosen, used, left[c.Key.Namespace] = append(chosen, c.Offer), amount.Sub(used, c.Frees), amount.Sub(left[c.Key.Namespace], c.Frees)
		}
		return c.InFlight
	})
	for queues := queuesOf(waiting, left); len(queues) > 0; {
		q := queues[0]
		if c := &q.candidates[0]; needed(c) {
			chosen, used, q.used = append(chosen, c.Offer), amount.Sub(used, c.Frees), amount.Sub(q.used, c.Frees)
		}
		if q.candidates = q.candidates[1:]; len(q.candidates) == 0 {
			queues = queues[1:]
			continue
		}
		position, _ := slices.BinarySearchFunc(queues[1:], q, largestFirst)
		copy(queues, queues[1:position+1])
		queues[position] = q
	}
	if e.chosen = chosen; len(chosen) == 0 {
		*e = Episode{}
	}
	return chosen
}

type queue struct {
	namespace  string
	used       amount.Amount
	candidates []Candidate
}

func largestFirst(a, b *queue) int {
	return cmp.Or(amount.Compare(b.used, a.used), a.candidates[0].Deadline.Compare(b.candidates[0].Deadline), cmp.Compare(a.namespace, b.namespace))
}

func nearestFirst(a, b Candidate) int {
	return cmp.Or(a.Deadline.Compare(b.Deadline), cmp.Compare(a.Key.Name, b.Key.Name), cmp.Compare(a.UID, b.UID))
}

func queuesOf(sorted []Candidate, used map[string]amount.Amount) []*queue {
	queues := map[string]*queue{}
	for _, c := range sorted {
		namespace := c.Key.Namespace
		queues[namespace] = cmp.Or(queues[namespace], &queue{namespace: namespace, used: used[namespace]})
		queues[namespace].candidates = append(queues[namespace].candidates, c)
	}
	return slices.SortedFunc(maps.Values(queues), largestFirst)
}

// Survey sets what a ledger counts against what the rules offer. It also returns when the next of those
// that would free room may go, or the zero time.
func Survey(claims iter.Seq[usage.Claim], offers []deletion.Offer, now time.Time) (stock *Stock, next time.Time) {
	type identity struct {
		namespace string
		uid       usage.UID
	}
	stock = &Stock{ByNamespace: map[string]amount.Amount{}, Going: map[types.UID]bool{}}
	offered := make(map[identity]*deletion.Offer, len(offers))
	for i := range offers {
		offered[identity{offers[i].Key.Namespace, usage.ShortUID(offers[i].UID)}] = &offers[i]
		if offers[i].Going {
			stock.Going[offers[i].UID] = true
		}
	}

	frees, ownsKept := map[*deletion.Offer]amount.Amount{}, map[*deletion.Offer]bool{}
	for claim := range claims {
		namespace := claim.Key.Namespace
		itself, owner := offered[identity{namespace, usage.ShortUID(claim.UID)}], offered[identity{namespace, claim.Owner}]
		if owner != nil && !owner.Cascades {
			owner = nil
		}
		if claim.Terminating || (itself != nil && itself.Going) || (owner != nil && owner.Going) {
			continue
		}
		stock.ByNamespace[namespace] = amount.Add(stock.ByNamespace[namespace], claim.Amount)
		if owner != nil && claim.Kept {
			ownsKept[owner] = true
		}
		// The room is credited to one offer only: to the owner if that may go, since the object would go with it.
		if owner != nil && (itself == nil || !now.Before(owner.From)) {
			itself = owner
		}
		if itself != nil && !claim.Amount.IsZero() {
			frees[itself] = amount.Add(frees[itself], claim.Amount)
		}
	}
	for offer, room := range frees {
		switch {
		case ownsKept[offer]:
		case now.Before(offer.From):
			next = times.Earliest(next, offer.From)
		default:
			stock.Candidates = append(stock.Candidates, Candidate{*offer, room})
		}
	}
	return stock, next
}
