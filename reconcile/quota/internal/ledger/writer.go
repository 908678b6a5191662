package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

const (
	// pollEvery is how often waiting requests read the ledger, in case its watch lags.
	pollEvery = 500 * time.Millisecond
	// settleEvery spaces the writes that the leader makes only to settle.
	settleEvery = 50 * time.Millisecond
	// After a failure, the pause before the next call doubles from minBackoff to maxBackoff.
	minBackoff, maxBackoff = 25 * time.Millisecond, 2 * time.Second
)

// Step is what a Writer wants done next. If it is neither a read nor a write, there is
// nothing to do until Wake (zero for never) or the next call to another method.
type Step struct {
	// Read asks for a GET of the ledger, reported to Writer.Read or Writer.Failed.
	Read bool
	// Write asks for a compare-and-swap, reported to Writer.Wrote, Writer.Conflicted or Writer.Failed.
	Write *v1alpha1.QuantityLedger
	Wake  time.Time
}

// Writer is the one writer of one ledger on one replica. Requests that arrive during a write
// form the next batch. It is not safe for concurrent use, and has one Step under way at a time.
type Writer struct {
	ledger  *v1alpha1.QuantityLedger // the newest one known; nil if there is none
	version Version                  // of ledger, or of its deletion
	stale   bool                     // a newer one may exist: read before writing
	rewound bool                     // the ledger has gone back, and is yet to be closed

	queue       []*Request
	withdrawals map[types.UID]bool
	grant       grant

	// Requests are numbered on arrival. Those up to decided have been checked against the
	// present ledger; for those up to fresh, it was read or written after they arrived.
	arrivals, decided, fresh uint64
	readAt                   time.Time

	leader    *Settler
	settleDue time.Time
	settledAt time.Time

	inFlight inFlight
	backoff  time.Duration
	retryAt  time.Time
}

type inFlight struct {
	arrivals  uint64
	version   Version
	verdicts  map[*Request]Verdict
	withdrawn []types.UID
	receipt   receipt
}

// NewWriter returns a Writer. No other Writer of the same ledger, past or future, may have the same holder.
func NewWriter(holder string) *Writer {
	return &Writer{stale: true, withdrawals: map[types.UID]bool{}, grant: grant{holder: holder}}
}

// Ledger returns the newest ledger known, or nil. It must not be changed.
func (w *Writer) Ledger() *v1alpha1.QuantityLedger { return w.ledger }

func (w *Writer) Version() Version { return w.version }

// status is empty if there is no ledger, and so has no grant.
func (w *Writer) status() *v1alpha1.LedgerStatus {
	return &cmp.Or(w.ledger, &v1alpha1.QuantityLedger{}).Status
}

// Submit takes a request. It reports whether that calls for Next sooner than its last Wake.
func (w *Writer) Submit(r *Request, now time.Time) bool {
	switch r.Op {
	case Reserve:
		w.grant.note(r, now)
		before := w.grant.due(now)
		if (w.ledger == nil || !r.Terms.supersede(&w.ledger.Status)) && w.grant.spend(r, now) {
			r.Reply(Answer{Verdict: Admitted})
			return !w.grant.due(now).Equal(before)
		}
	case Withdraw:
		w.withdrawals[r.Entry.ID] = true
	}
	w.arrivals++
	r.arrival = w.arrivals
	w.queue = append(w.queue, r)
	return true
}

// Abandon drops a request whose caller has stopped waiting, with any room that it took.
func (w *Writer) Abandon(r *Request) {
	w.queue = slices.DeleteFunc(w.queue, func(other *Request) bool { return other == r })
	delete(w.inFlight.verdicts, r)
	if r.written {
		w.withdrawals[r.Entry.ID] = true
	}
}

// Retire gives the grant back and takes no other, as a replica does before it exits.
func (w *Writer) Retire(now time.Time) {
	w.grant.stop()
	w.grant.pausedUntil = now.Add(time.Hour)
}

// Busy reports whether the writer has requests, withdrawals or a grant to attend to.
func (w *Writer) Busy() bool { return len(w.queue) > 0 || len(w.withdrawals) > 0 || w.grant.open }

// Failing reports whether a Step has failed, and what it was for is still to be done.
func (w *Writer) Failing() bool { return w.backoff > 0 }

// Lead makes every write settle the ledger too. Nil ends that.
func (w *Writer) Lead(leader *Settler, now time.Time) {
	w.leader, w.settleDue = leader, time.Time{}
	w.Unsettle(now)
}

// Unsettle tells a leading writer that its view has changed. It reports whether that calls
// for Next sooner than its last Wake.
func (w *Writer) Unsettle(now time.Time) bool {
	if w.leader == nil {
		return false
	}
	pause := settleEvery
	if w.grant.open {
		// The next flush will settle at no extra cost.
		pause = 2 * flushEvery
	}
	due := w.settledAt.Add(pause)
	if due.Before(now) || len(w.queue) > 0 {
		due = now
	}
	before := w.settleDue
	w.settleDue = times.Earliest(before, due)
	return !w.settleDue.Equal(before)
}

// Observe takes a ledger from a watch, or nil for its deletion at that version.
func (w *Writer) Observe(ledger *v1alpha1.QuantityLedger, version Version, now time.Time) {
	if version <= w.version {
		return
	}
	w.ledger, w.version, w.decided, w.stale = ledger, version, 0, false
	w.rewound = w.rewound && ledger != nil && ledger.Status.Phase != v1alpha1.LedgerRebuilding
	w.grant.observe(w.status(), now)
	// A write of ours that was reported as failed may have left a grant.
	w.grant.open = w.grant.open || w.grant.find(w.status().Grants) >= 0
	w.Unsettle(now)
}

// MarkStale makes the writer read the ledger before it relies on it again.
func (w *Writer) MarkStale(now time.Time) {
	w.stale = true
	w.Unsettle(now)
}

// Read ends a Step with the ledger that a GET found, or nil. It reports whether that called for Rewind.
func (w *Writer) Read(ledger *v1alpha1.QuantityLedger, now time.Time) (rewound bool) {
	switch rewound = ledger != nil && ParseVersion(ledger.ResourceVersion) < w.inFlight.version; {
	case rewound:
		w.Rewind(ledger, ParseVersion(ledger.ResourceVersion), now)
	case ledger != nil:
		w.Observe(ledger, ParseVersion(ledger.ResourceVersion), now)
	case w.version == w.inFlight.version: // or else the watch has brought news, which may be later than the GET
		w.ledger = nil
		w.grant.stop()
	}
	w.landed(now)
	w.decided = 0
	return rewound
}

func (w *Writer) Wrote(ledger *v1alpha1.QuantityLedger, now time.Time) {
	w.grant.confirm(w.inFlight.receipt)
	for _, id := range w.inFlight.withdrawn {
		delete(w.withdrawals, id)
	}
	w.answer(w.inFlight.verdicts, &ledger.Status)
	w.Observe(ledger, ParseVersion(ledger.ResourceVersion), now)
	w.grant.observe(w.status(), now) // the watch may be ahead of the reply
	w.landed(now)
}

// Conflicted ends a Step whose write lost to another, or found the ledger gone.
func (w *Writer) Conflicted(now time.Time) {
	w.stale = w.stale || w.version == w.inFlight.version
	w.inFlight, w.decided = inFlight{}, 0
	if w.leader != nil {
		w.settleDue = now
	}
}

// Failed ends a Step whose outcome is unknown.
func (w *Writer) Failed(now time.Time) {
	w.Conflicted(now)
	w.backoff = min(max(2*w.backoff, minBackoff), maxBackoff)
	w.retryAt = now.Add(w.backoff)
}

func (w *Writer) landed(now time.Time) {
	w.fresh, w.readAt, w.stale = w.inFlight.arrivals, now, false
	if w.inFlight.verdicts != nil {
		w.backoff = 0
	}
	w.inFlight = inFlight{}
}

func (w *Writer) answer(verdicts map[*Request]Verdict, status *v1alpha1.LedgerStatus) {
	w.queue = slices.DeleteFunc(w.queue, func(r *Request) bool {
		verdict := verdicts[r]
		if verdict != undecided {
			r.Reply(Answer{Verdict: verdict, Status: status})
		}
		return verdict != undecided
	})
}

func (w *Writer) due(now time.Time) time.Time {
	due := times.Earliest(w.grant.due(now), w.settleDue)
	if len(w.withdrawals) > 0 || w.rewound {
		due = now
	}
	for _, r := range w.queue {
		if r.arrival > w.decided {
			due = now
			break
		}
		due = times.Earliest(due, r.WaitUntil, w.readAt.Add(pollEvery))
	}
	if !due.IsZero() && due.Before(w.retryAt) {
		return w.retryAt
	}
	return due
}

// Next returns the next Step, having answered the requests that need none.
func (w *Writer) Next(now time.Time) Step {
	for {
		if due := w.due(now); due.IsZero() || now.Before(due) {
			return Step{Wake: due}
		}
		w.inFlight = inFlight{arrivals: w.arrivals, version: w.version}
		if w.stale || (len(w.queue) > 0 && w.decided == w.arrivals && !now.Before(w.readAt.Add(pollEvery))) {
			return Step{Read: true}
		}
		w.decided = w.arrivals

		var status *v1alpha1.LedgerStatus
		if w.ledger == nil {
			w.settleDue, w.rewound = time.Time{}, false
			w.grant.flush(&draft{}, now) // The ledger that replaces a lost one waits out every grant.
			w.inFlight.verdicts = decideAll(&draft{}, w.queue, now)
		} else {
			status = &w.ledger.Status
			if d := w.compose(now); d.differs(status) {
				next := *w.ledger
				next.Status = d.LedgerStatus
				return Step{Write: &next}
			}
		}

		// No write will prove that the ledger is current, so a read has to.
		if slices.ContainsFunc(w.queue, func(r *Request) bool { return r.arrival > w.fresh && w.inFlight.verdicts[r] != undecided }) {
			w.inFlight.verdicts = nil
			return Step{Read: true}
		}
		w.answer(w.inFlight.verdicts, status)
		clear(w.withdrawals)
		w.inFlight, w.backoff = inFlight{}, 0
	}
}

// compose drafts the next ledger, and notes in inFlight what writing it would mean.
func (w *Writer) compose(now time.Time) *draft {
	d := newDraft(&w.ledger.Status)
	if w.rewound {
		d.Phase = v1alpha1.LedgerRebuilding
	}
	for _, r := range w.queue {
		if r.Op.needsRoom() {
			d.adopt(r.Terms)
		}
	}
	w.grant.flush(d, now)
	d.Reservations = slices.DeleteFunc(d.Reservations, func(r v1alpha1.Reservation) bool { return w.withdrawals[r.ID] })
	w.inFlight.withdrawn = slices.Collect(maps.Keys(w.withdrawals))
	if w.leader != nil {
		w.settledAt, w.settleDue = now, w.leader.settle(d, w.ledger.UID, now)
	}

	w.inFlight.verdicts = decideAll(d, w.queue, now)
	contended := slices.ContainsFunc(w.queue, func(r *Request) bool { return r.Op.needsRoom() && w.inFlight.verdicts[r] != Admitted })
	w.inFlight.receipt = w.grant.renew(d, contended, now)
	d.Reserved = amount.Like(d.reserved(), d.Limit)
	return d
}

// Rewind takes a ledger, or nil, that is older than one which the writer had seen before it was read.
// Only a restore of etcd does that. Other replicas may still hold grants, counts and specs from the
// history that was undone, so the ledger is rebuilt as if it had been lost.
func (w *Writer) Rewind(ledger *v1alpha1.QuantityLedger, version Version, now time.Time) {
	w.grant.stop()
	w.version, w.rewound = 0, true
	w.Observe(ledger, version, now)
}
