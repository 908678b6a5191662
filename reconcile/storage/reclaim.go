package storage

import (
	"cmp"
	"context"
	"math"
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
	// demanded is what the round under way answers, or nil. later is the rest of the need, if the brakes have to count it.
	demanded *pressure
	later    []deletion.Offer
	// The last round began at liveBefore bytes, and its objects had about expected bytes of their own.
	liveBefore, expected int64
}

// pressure is what, besides growth, can make room run short.
type pressure struct {
	rules string
	limit int64
}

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
	if live := s.live(); limit > 0 && live > 0 && (r.peak > 0 || live > threshold(limit, r.rules.ReclaimPolicy().Above)) {
		catalog, err := w.Cluster.Discovery.Catalog(ctx)
		w.logged.Report(w.Cluster.Log, err, "Cannot tell which kinds fill etcd, so nothing is reclaimed for it", "Reclaiming for etcd works again")
		s = s.only(catalog.Served)
	}
	r.step(s, limit, w.Cluster.Now())
}

// threshold turns `above` or `until` into live bytes. The rest of the limit is for history and etcd's own overhead.
func threshold(limit int64, share int) int64 {
	return percent(percent(limit, nearlyFull), int64(share))
}

// only leaves out the series that have outlived their CRD, for whose bytes nothing must be deleted.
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
		r.demanded, r.later = nil, nil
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
	if r.peak == 0 && live <= threshold(limit, policy.Above) {
		r.checked = at
		return
	}
	offers, complete := r.rules.Offers(deletion.Etcd, "", nil)
	halted := r.later != nil && slices.ContainsFunc(offers, func(o deletion.Offer) bool { return o.Hold != nil })
	demanded := slices.DeleteFunc(slices.Clone(offers), func(o deletion.Offer) bool { return !o.Demanded || o.Going })
	if r.demanded != nil && (len(demanded) == 0 && !halted || *r.demanded != at) {
		if *r.demanded == at && complete {
			r.checked = at
		}
		r.withdraw()
		r.restUntil = now.Add(measuredWithin)
	}
	if r.demanded == nil && now.Before(r.restUntil) {
		return
	}
	r.peak = max(r.peak, live)
	needed, braked := r.choose(offers, s, limit, now), at.rules != r.checked.rules || limit < r.checked.limit
	var round []deletion.Offer
	if r.demanded != nil {
		round = r.choose(demanded, s, limit, now) // What has gone may not show yet, so the round can only become smaller.
	} else if round = r.begin(needed, len(offers), s); braked {
		r.later = needed[len(round):] // Or the brake would let one round after the other pass.
	}
	if len(needed) == 0 || len(round) == 0 && !halted {
		r.withdraw()
		r.peak, r.expected, r.restUntil = 0, 0, now.Add(measuredWithin)
		return
	}
	r.demanded = &at
	r.rules.Reclaim(deletion.Demand{Ledger: deletion.Etcd, Quota: "etcd", Objects: round, Later: r.later, Braked: braked})
}

// begin returns a new round. Where the last one freed more than its objects' own bytes, as many times fewer are needed.
func (r *reclaiming) begin(needed []deletion.Offer, offered int, s Sample) []deletion.Offer {
	size := len(needed)
	if freed := r.liveBefore - s.live(); r.expected > 0 && freed > r.expected {
		size = int(math.Ceil(float64(size) * float64(r.expected) / float64(freed)))
	}
	round := needed[:min(size, max(leastRound, offered/roundShare))]
	r.liveBefore, r.expected = s.live(), 0
	for _, o := range round {
		r.expected += s.MeanSize(o.Resource)
	}
	return round
}

// choose takes the nearest deadlines first, each as its kind's mean size, until that is enough.
func (r *reclaiming) choose(offers []deletion.Offer, s Sample, limit int64, now time.Time) (chosen []deletion.Offer) {
	slices.SortFunc(offers, func(a, b deletion.Offer) int {
		return cmp.Or(a.Deadline.Compare(b.Deadline), cmp.Compare(a.UID, b.UID))
	})
	left := s.live()
	for _, o := range offers {
		needed := r.peak > threshold(limit, o.Above) && left > threshold(limit, o.Until)
		if size := s.MeanSize(o.Resource); needed && size > 0 && !o.Going && !now.Before(o.From) {
			chosen, left = append(chosen, o), left-size
		}
	}
	return chosen
}
