package ledger

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

type Op int

const (
	Reserve Op = iota
	// Check asks whether there is room, and takes none.
	Check
	// Await is a Check for a request that will go on to Reserve, and so may recall grants.
	Await
	// Release announces that usage is about to fall.
	Release
	// Withdraw gives back the room of the Reserve with the same ID.
	Withdraw
)

// needsRoom reports whether the op is on behalf of a real write, for which the ledger may be changed.
func (op Op) needsRoom() bool { return op == Reserve || op == Await }

// Request is one admission review's business with one ledger.
type Request struct {
	Op    Op
	Entry v1alpha1.Reservation
	// Terms are those by which the entry was priced.
	Terms Terms
	// Shared says that the ledger covers several namespaces, none of which may take it all.
	Shared bool
	// WaitUntil is the moment until which the request would rather wait than be refused.
	WaitUntil time.Time
	// Reply is called once, from a method of the Writer, unless the request is abandoned first.
	Reply func(Answer)

	arrival uint64
	// written is set once a write, which may have landed whatever its outcome, held the entry.
	written bool
}

type Verdict int

const (
	undecided Verdict = iota
	// Admitted means that the request was carried out.
	Admitted
	OverLimit
	// Uncounted means that the ledger has no count on the request's terms.
	Uncounted
	// Full means that the ledger has reached MaxBytes.
	Full
	// Outdated means that the request was priced by sources or selectors that have been replaced.
	Outdated
	// OverShare means that the request's namespace or controller holds too much that has not been seen.
	OverShare
	Unenforced
)

type Answer struct {
	Verdict Verdict
	// Status is the ledger that refused the request, and nil if there is none.
	Status *v1alpha1.LedgerStatus
}

type batch struct {
	*draft
	ids map[types.UID]bool
	// all holds every reservation; firm only those that will not go away soon.
	all, firm holds
	shares    shares
	releasing amount.Amount
	size      int
}

func newBatch(d *draft) *batch {
	b := &batch{draft: d, ids: d.ids(), size: d.bytes(), all: newHolds(len(d.Reservations)), firm: newHolds(0)}
	b.shares = shares{capacity: load{d.Limit.AsApproximateFloat64() - d.Used.AsApproximateFloat64(), MaxBytes}, held: map[party]load{}}
	for i := range d.Reservations {
		r := &d.Reservations[i]
		b.shares.add(r, b.all.add(r))
		if r.Examined {
			b.firm.add(r)
		}
	}
	for i := range d.Releases {
		b.releasing = amount.Add(b.releasing, d.Releases[i].Amount)
	}
	return b
}

// decideAll enters in a draft the requests that it admits, and returns the verdict on each.
func decideAll(d *draft, queue []*Request, now time.Time) map[*Request]Verdict {
	verdicts := make(map[*Request]Verdict, len(queue))
	if len(queue) == 0 {
		return verdicts
	}
	b := newBatch(d)
	for _, r := range queue {
		verdicts[r] = b.decide(r, now)
		r.written = r.written || (r.Op == Reserve && verdicts[r] == Admitted)
	}
	return verdicts
}

func (b *batch) decide(r *Request, now time.Time) Verdict {
	switch r.Op {
	case Withdraw:
		return Admitted
	case Release:
		b.announce(&r.Entry.Change)
		return Admitted
	}
	verdict, hopeful := b.check(r)
	if hopeful && now.Before(r.WaitUntil) {
		if verdict == OverLimit && r.Op.needsRoom() {
			b.recallGrants()
		}
		return undecided
	}
	if verdict == OverLimit && r.Op.needsRoom() {
		b.noteRefusal(r, now)
	}
	if verdict == Admitted && r.Op == Reserve && !b.ids[r.Entry.ID] {
		b.Reservations = append(b.Reservations, r.Entry)
		b.ids[r.Entry.ID] = true
		b.shares.add(&r.Entry, b.all.add(&r.Entry))
		b.size += bytesOf(&r.Entry.Change)
	}
	return verdict
}

// check returns the verdict of this moment, and whether a refusal may soon turn into admission.
func (b *batch) check(r *Request) (verdict Verdict, hopeful bool) {
	if r.written && b.ids[r.Entry.ID] {
		return Admitted, false
	}
	if b.Basis != r.Terms.Basis && b.Generation > r.Terms.Generation {
		return Outdated, false
	}
	if b.Phase == v1alpha1.LedgerUncountable {
		return Unenforced, false
	}
	if b.Phase != v1alpha1.LedgerOpen || b.Basis != r.Terms.Basis {
		return Uncounted, b.Phase != v1alpha1.LedgerRebuilding
	}
	room := amount.Sub(b.Limit, b.Used)
	wanted := amount.Add(amount.Add(b.all.total, b.granted()), b.all.extra(&r.Entry))
	if amount.Less(room, wanted) {
		atBest := amount.Add(b.firm.total, b.firm.extra(&r.Entry))
		hopeful = len(b.Releases) >= maxReleases || !amount.Less(amount.Add(room, b.releasing), atBest)
		return OverLimit, hopeful
	}
	if b.size+bytesOf(&r.Entry.Change) > MaxBytes {
		return Full, true
	}
	if !b.shares.allow(r, b.all.extra(&r.Entry)) {
		return OverShare, true
	}
	return Admitted, false
}

// repeatEvery spaces the notes of a request that is retried where nothing can be reclaimed for it.
const repeatEvery = 10 * time.Second

// noteRefusal tells the leader of a request that found no room. A flood of them costs about one write
// a second at most; within that second only a smaller one, which is likelier to fit, is news.
func (d *draft) noteRefusal(r *Request, now time.Time) {
	at := metav1.NewTime(now.Truncate(time.Second))
	if last := d.Refusal; last != nil && !amount.Less(r.Entry.Amount, last.Amount) {
		repeats := last.Amount.Equal(r.Entry.Amount) && now.Sub(last.At.Time).Abs() < repeatEvery
		if last.At.Equal(&at) || (repeats && Reclaimable(&d.LedgerStatus) == nil) {
			return
		}
	}
	d.Refusal = &v1alpha1.Refusal{Change: r.Entry.Change, At: at}
}

func (b *batch) announce(c *v1alpha1.Change) {
	known := slices.ContainsFunc(b.Releases, func(other v1alpha1.Change) bool {
		return other.UID == c.UID && other.ResourceVersion == c.ResourceVersion
	})
	if known || b.Phase != v1alpha1.LedgerOpen || len(b.Releases) >= maxReleases || b.size+bytesOf(c) > MaxBytes {
		return
	}
	b.Releases = append(b.Releases, *c)
	b.releasing = amount.Add(b.releasing, c.Amount)
	b.size += bytesOf(c)
}

func (d *draft) recallGrants() {
	for i := range d.Grants {
		d.Grants[i].Recalled = true
	}
}
