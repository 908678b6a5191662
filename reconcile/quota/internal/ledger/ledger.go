// Package ledger is the protocol by which replicas share a quota without passing its limit.
//
// It does no I/O and reads no clock. A Writer decides what one replica reads from and writes to
// one ledger; a Settler is the leader's part in those writes. Both keep one invariant:
//
//	used + reserved is never below the usage that admission let in.
//
// docs/architecture.md#the-ledger explains the rules.
package ledger

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

const (
	// MaxBytes bounds the JSON of a ledger's reservations, grants and releases.
	MaxBytes = 512 << 10
	// maxReleases keeps a mass deletion from filling the ledger. That many are reason enough to wait.
	maxReleases = 256
	// entryOverhead bounds the JSON of an entry, less its names and identifiers.
	entryOverhead = 220
)

// Terms is what one generation of a quota's spec means for its ledger.
type Terms struct {
	Generation int64
	Basis      string
	Limit      amount.Amount
	// Until is when the limit gives way to another of the same generation. It is zero for the last one.
	Until time.Time
}

func (t *Terms) supersede(status *v1alpha1.LedgerStatus) bool {
	switch {
	case t.Generation != status.Generation:
		return t.Generation > status.Generation
	case t.Until.IsZero():
		return status.LimitUntil != nil
	}
	return status.LimitUntil != nil && t.Until.After(status.LimitUntil.Time)
}

func (t *Terms) limitUntil() *metav1.Time {
	if t.Until.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Until}
}

// Version is a resourceVersion. Versions of different resources do not compare.
type Version uint64

// ParseVersion reads a resourceVersion. One that is absent or not a number gives 0.
func ParseVersion(text string) Version {
	v, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0
	}
	return Version(v)
}

func (v Version) String() string { return strconv.FormatUint(uint64(v), 10) }

// Start returns the status of a ledger that is about to be created.
func Start(terms Terms) v1alpha1.LedgerStatus {
	return v1alpha1.LedgerStatus{
		Phase: v1alpha1.LedgerNew, Changed: true, Generation: terms.Generation, Basis: terms.Basis, Limit: terms.Limit, LimitUntil: terms.limitUntil(),
	}
}

// Usage returns the figures of a ledger, in the notation of its limit.
func Usage(status *v1alpha1.LedgerStatus) v1alpha1.Usage {
	allocated := amount.Add(status.Used, status.Reserved)
	return v1alpha1.Usage{
		Used:      amount.Like(status.Used, status.Limit),
		Reserved:  amount.Like(status.Reserved, status.Limit),
		Allocated: amount.Like(allocated, status.Limit),
		Available: amount.Like(amount.Excess(status.Limit, allocated), status.Limit),
	}
}

// Reclaimable returns the usage that may go early, or nil if no rule with reclaim covers any.
func Reclaimable(status *v1alpha1.LedgerStatus) *amount.Amount {
	return cmp.Or(status.Forecast, &v1alpha1.Forecast{}).Reclaimable
}

// Short returns the room that a ledger lacks for a request, which is 0 if it fits.
func Short(status *v1alpha1.LedgerStatus, requested amount.Amount) amount.Amount {
	return amount.Like(amount.Excess(amount.Add(Usage(status).Allocated, requested), status.Limit), status.Limit)
}

// draft is the next state of a ledger, while it is being decided.
type draft struct{ v1alpha1.LedgerStatus }

func newDraft(status *v1alpha1.LedgerStatus) *draft {
	d := &draft{*status}
	d.Reservations = slices.Clone(d.Reservations)
	d.Grants = slices.Clone(d.Grants)
	d.Releases = slices.Clone(d.Releases)
	return d
}

// adopt takes over newer terms. Older ones, from a cache that lags, change nothing.
func (d *draft) adopt(terms Terms) {
	if !terms.supersede(&d.LedgerStatus) {
		return
	}
	if terms.Generation == d.Generation {
		// A new generation ends grants by itself, but the end of an override does not.
		d.recallGrants()
	}
	if terms.Basis != d.Basis && d.Phase == v1alpha1.LedgerOpen {
		d.Phase, d.Refusal = v1alpha1.LedgerRecounting, nil
	}
	d.Changed = d.Changed || terms.Basis != d.Basis || amount.Less(terms.Limit, d.Limit)
	d.Generation, d.Basis, d.Limit, d.LimitUntil = terms.Generation, terms.Basis, terms.Limit, terms.limitUntil()
}

func (d *draft) ids() map[types.UID]bool {
	ids := make(map[types.UID]bool, len(d.Reservations))
	for i := range d.Reservations {
		ids[d.Reservations[i].ID] = true
	}
	return ids
}

func (d *draft) granted() amount.Amount {
	var sum amount.Amount
	for i := range d.Grants {
		sum = amount.Add(sum, d.Grants[i].Amount)
	}
	return sum
}

func (d *draft) reserved() amount.Amount {
	all := newHolds(len(d.Reservations))
	for i := range d.Reservations {
		all.add(&d.Reservations[i])
	}
	return amount.Add(all.total, d.granted())
}

func (d *draft) bytes() int {
	n := len(d.Grants) * grantBytes
	for i := range d.Reservations {
		n += bytesOf(&d.Reservations[i].Change)
	}
	for i := range d.Releases {
		n += bytesOf(&d.Releases[i])
	}
	return n
}

func bytesOf(c *v1alpha1.Change) int {
	n := entryOverhead + len(c.ID) + len(c.Source) + len(c.Namespace) + len(c.Name) + len(c.UID)
	// The names of some kinds, such as Roles, may hold characters that JSON escapes.
	for _, r := range c.Name {
		if r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&' {
			n += len(`\u0000`)
		}
	}
	return n
}

// differs reports whether the draft is worth a write. Newer versions in CountedAt alone
// are not, or an idle quota would write whenever any object of its kinds changed.
func (d *draft) differs(old *v1alpha1.LedgerStatus) bool {
	return d.Phase != old.Phase || d.Generation != old.Generation || !d.Used.Equal(old.Used) ||
		!d.Limit.Equal(old.Limit) || !d.LimitUntil.Equal(old.LimitUntil) || d.Refusal != old.Refusal || d.Changed != old.Changed ||
		!slices.EqualFunc(d.Reservations, old.Reservations, func(a, b v1alpha1.Reservation) bool {
			return a.ID == b.ID && a.Examined == b.Examined && sameOffset(a.Offset, b.Offset)
		}) ||
		!slices.EqualFunc(d.Grants, old.Grants, func(a, b v1alpha1.Grant) bool {
			return a.Holder == b.Holder && a.Renewal == b.Renewal && a.Recalled == b.Recalled && a.Amount.Equal(b.Amount)
		}) ||
		!slices.EqualFunc(d.Releases, old.Releases, func(a, b v1alpha1.Change) bool { return a.ID == b.ID }) ||
		(d.Forecast != old.Forecast && !equality.Semantic.DeepEqual(d.Forecast, old.Forecast))
}

func sameOffset(a, b *amount.Amount) bool { return a == b || (a != nil && b != nil && a.Equal(*b)) }

// rivalry names a set of changes of which only one can be in effect: the creates of one
// name, or the updates of one version of an object.
type rivalry struct {
	source, namespace, name string
	uid                     types.UID
	version                 string
}

func rivalryOf(r *v1alpha1.Reservation) rivalry {
	if r.ResourceVersion == "" {
		return rivalry{source: r.Source, namespace: r.Namespace, name: r.Name}
	}
	return rivalry{uid: r.UID, version: r.ResourceVersion}
}

// holds sums reservations, counting rivals as their maximum.
type holds struct {
	largest map[rivalry]amount.Amount
	total   amount.Amount
}

func newHolds(size int) holds { return holds{largest: make(map[rivalry]amount.Amount, size)} }

func (h *holds) extra(r *v1alpha1.Reservation) amount.Amount {
	return amount.Excess(held(r), h.largest[rivalryOf(r)])
}

func held(r *v1alpha1.Reservation) amount.Amount {
	if r.Offset == nil {
		return r.Amount
	}
	return amount.Excess(r.Amount, *r.Offset)
}

func (h *holds) add(r *v1alpha1.Reservation) amount.Amount {
	extra := h.extra(r)
	if !extra.IsZero() {
		h.largest[rivalryOf(r)], h.total = held(r), amount.Add(h.total, extra)
	}
	return extra
}
