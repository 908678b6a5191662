package storage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// measuredWithin is the longest that a deletion takes to show in the live bytes, which the API server counts every 1 to 2.2 minutes.
	measuredWithin = 150 * time.Second
	// A round takes at most one in roundShare of the objects on offer, or leastRound, since what goes with each is not known.
	roundShare, leastRound = 10, 10
)

// reclaiming has the rules with `reclaim` give up objects in rounds, with a new measurement after each. It goes by
// the live bytes, which fall at once, and not by the file, in which a deletion makes room only after compaction.
type reclaiming struct {
	rules deletion.Reclaimer
	// checked is what the brakes need not count: under it there was room, or they have let a round pass.
	checked pressure
	// peak is the most live bytes since room ran short, so that reclaiming goes on below `above`, down to `until`.
	peak      int64
	restUntil time.Time
	// demanded is what the round under way answers, or nil.
	demanded *pressure
}

// pressure is what, besides growth, can make room run short.
type pressure struct {
	rules string
	limit int64
}

// budget is the live bytes that count as 100% for `above` and `until`. The rest of the limit is for history and etcd's own overhead.
func budget(limit int64) int64 { return percent(limit, nearlyFull) }

func (s Sample) live() (bytes int64) {
	for _, u := range s.kinds {
		bytes += int64(u.bytes)
	}
	return bytes
}

func (w *Watcher) reclaim(ctx context.Context, s Sample, limit int64) {
	r := &w.reclaiming
	if rules := w.Reclaimer(); rules != r.rules {
		r.withdraw()
		*r = reclaiming{rules: rules}
	}
	if r.rules == nil {
		return
	}
	if limit > 0 && (r.peak > 0 || s.live() > percent(budget(limit), int64(r.rules.ReclaimPolicy().Above))) {
		s = w.onlyServed(ctx, s)
	}
	r.step(s, limit, w.Cluster.Now())
}

// onlyServed leaves out the series that have outlived their CRD, for whose bytes nothing must be deleted.
func (w *Watcher) onlyServed(ctx context.Context, s Sample) Sample {
	catalog, err := w.Cluster.Discovery.Catalog(ctx)
	w.logged.Report(w.Cluster.Log, err, "Cannot tell which kinds fill etcd, so nothing is reclaimed for it", "Reclaiming for etcd works again")
	return s.only(catalog.Served)
}

func (s Sample) only(served []kube.Served) Sample {
	all := s.kinds
	s.kinds = make(map[schema.GroupResource]usage, len(served))
	for _, r := range served {
		s.kinds[r.GroupResource()] = all[r.GroupResource()]
	}
	return s
}

func (r *reclaiming) withdraw() {
	if r.demanded != nil {
		r.demanded = nil
		r.rules.Reclaim(deletion.Demand{Ledger: deletion.Etcd})
	}
}

func (r *reclaiming) step(s Sample, limit int64, now time.Time) {
	policy, live := r.rules.ReclaimPolicy(), s.live()
	at := pressure{policy.Digest, limit}
	if limit == 0 || live == 0 || !policy.Known {
		r.withdraw()
		return
	}
	if r.peak == 0 && live <= percent(budget(limit), int64(policy.Above)) {
		r.checked = at
		return
	}
	offers, complete := r.rules.Offers(deletion.Etcd, "", nil)
	underWay := slices.ContainsFunc(offers, func(o deletion.Offer) bool { return o.Demanded && !o.Going })
	if r.demanded != nil && (!underWay || *r.demanded != at) {
		if *r.demanded == at && complete {
			r.checked = at
		}
		r.withdraw()
		r.restUntil = now.Add(measuredWithin)
	}
	if r.demanded == nil && now.Before(r.restUntil) {
		return
	}
	if r.demanded != nil {
		// What has gone may not show yet, so the round can only become smaller.
		offers = slices.DeleteFunc(offers, func(o deletion.Offer) bool { return !o.Demanded })
	}
	r.peak = max(r.peak, live)
	chosen, braked := r.choose(offers, s, budget(limit), now), at.rules != r.checked.rules || limit < r.checked.limit
	if len(chosen) == 0 {
		r.withdraw()
		r.peak, r.restUntil = 0, now.Add(measuredWithin)
		return
	}
	// The brake must see all that a change would take, or it would let one round after the other pass.
	if !braked && r.demanded == nil {
		chosen = chosen[:min(len(chosen), max(leastRound, len(offers)/roundShare))]
	}
	r.demanded = &at
	r.rules.Reclaim(deletion.Demand{Ledger: deletion.Etcd, Quota: "etcd", Objects: chosen, Braked: braked})
}

// choose takes the nearest deadlines first, each as its kind's mean size, until that is enough.
func (r *reclaiming) choose(offers []deletion.Offer, s Sample, budget int64, now time.Time) (chosen []deletion.Offer) {
	slices.SortFunc(offers, func(a, b deletion.Offer) int {
		return cmp.Or(a.Deadline.Compare(b.Deadline), cmp.Compare(a.UID, b.UID))
	})
	left := s.live()
	for _, o := range offers {
		u := s.kinds[o.Resource]
		needed := r.peak > percent(budget, int64(o.Above)) && left > percent(budget, int64(o.Until))
		if needed && !o.Going && !now.Before(o.From) && u.bytes > 0 && u.objects > 0 {
			chosen, left = append(chosen, o), left-int64(u.bytes/u.objects)
		}
	}
	return chosen
}
