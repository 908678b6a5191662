package ledger

import (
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

// Step is what a Clerk wants done next. If it is neither a read nor a write, there is
// nothing to do until Wake (zero for never) or the next call to another method.
type Step struct {
	// Read asks for a GET of the ledger, reported to Clerk.Read or Clerk.Failed.
	Read bool
	// Write asks for a compare-and-swap, reported to Clerk.Wrote, Clerk.Conflicted or Clerk.Failed.
	Write *v1alpha1.QuantityLedger
	Wake  time.Time
}

// Clerk is the one writer of one ledger on one replica. Requests that arrive during a write
// form the next batch. It is not safe for concurrent use, and has one Step under way at a time.
type Clerk struct {
	ledger  *v1alpha1.QuantityLedger // the newest one known; nil if there is none
	version Version                  // of ledger, or of its deletion
	stale   bool                     // a newer one may exist: read before writing

	queue       []*Request
	withdrawals map[types.UID]bool
	purse       purse

	// Requests are numbered on arrival. Those up to decided have been weighed against the
	// present ledger; for those up to fresh, it was read or written after they arrived.
	arrivals, decided, fresh uint64
	readAt                   time.Time

	leader    *Settler
	settleDue time.Time
	settledAt time.Time

	flight  flight
	backoff time.Duration
	retryAt time.Time
}

// flight is the Step under way.
type flight struct {
	arrivals  uint64
	version   Version
	verdicts  map[*Request]Verdict
	withdrawn []types.UID
	receipt   receipt
}

// NewClerk returns a Clerk. No other Clerk of the same ledger, past or future, may have the same holder.
func NewClerk(holder string) *Clerk {
	return &Clerk{stale: true, withdrawals: map[types.UID]bool{}, purse: purse{holder: holder}}
}

// Ledger returns the newest ledger known, or nil. It must not be changed.
func (c *Clerk) Ledger() *v1alpha1.QuantityLedger { return c.ledger }

// Version returns the version of the newest ledger known.
func (c *Clerk) Version() Version { return c.version }

// Submit takes a request. It reports whether that calls for Next sooner than its last Wake.
func (c *Clerk) Submit(r *Request, now time.Time) bool {
	switch r.Op {
	case Reserve:
		c.purse.note(r, now)
		before := c.purse.due(now)
		if c.purse.spend(r, now) {
			r.Reply(Answer{Verdict: Admitted})
			return !c.purse.due(now).Equal(before)
		}
	case Withdraw:
		c.withdrawals[r.Entry.ID] = true
	}
	c.arrivals++
	r.arrival = c.arrivals
	c.queue = append(c.queue, r)
	return true
}

// Abandon drops a request whose caller has stopped waiting, with any room that it took.
func (c *Clerk) Abandon(r *Request) {
	c.queue = slices.DeleteFunc(c.queue, func(other *Request) bool { return other == r })
	delete(c.flight.verdicts, r)
	if r.written {
		c.withdrawals[r.Entry.ID] = true
	}
}

// Retire gives the grant back and takes no other, as a replica does before it exits.
func (c *Clerk) Retire(now time.Time) {
	c.purse.stop()
	c.purse.pausedUntil = now.Add(time.Hour)
}

// Busy reports whether the clerk has requests, withdrawals or a grant to attend to.
func (c *Clerk) Busy() bool { return len(c.queue) > 0 || len(c.withdrawals) > 0 || c.purse.open }

// Failing reports whether a Step has failed, and what it was for is still to be done.
func (c *Clerk) Failing() bool { return c.backoff > 0 }

// Lead makes every write settle the ledger too. Nil ends that.
func (c *Clerk) Lead(leader *Settler, now time.Time) {
	c.leader, c.settleDue = leader, time.Time{}
	c.Unsettle(now)
}

// Unsettle tells a leading clerk that its view has changed. It reports whether that calls
// for Next sooner than its last Wake.
func (c *Clerk) Unsettle(now time.Time) bool {
	if c.leader == nil {
		return false
	}
	pause := settleEvery
	if c.purse.open {
		// The next flush will settle at no extra cost.
		pause = 2 * flushEvery
	}
	due := c.settledAt.Add(pause)
	if due.Before(now) || len(c.queue) > 0 {
		due = now
	}
	before := c.settleDue
	c.settleDue = times.Earliest(before, due)
	return !c.settleDue.Equal(before)
}

// Observe takes a ledger from a watch, or nil for its deletion at that version.
func (c *Clerk) Observe(ledger *v1alpha1.QuantityLedger, version Version, now time.Time) {
	if version <= c.version {
		return
	}
	c.ledger, c.version, c.decided, c.stale = ledger, version, 0, false
	if ledger == nil {
		c.purse.stop()
	} else {
		c.purse.observe(&ledger.Status, now)
		// A write of ours that was reported as failed may have left a grant.
		c.purse.open = c.purse.open || c.purse.find(ledger.Status.Grants) >= 0
	}
	c.Unsettle(now)
}

// Doubt makes the clerk read the ledger before it relies on it again.
func (c *Clerk) Doubt(now time.Time) {
	c.stale = true
	c.Unsettle(now)
}

// Read ends a Step with the ledger that a GET found, or nil.
func (c *Clerk) Read(ledger *v1alpha1.QuantityLedger, now time.Time) {
	switch {
	case ledger != nil:
		c.Observe(ledger, ParseVersion(ledger.ResourceVersion), now)
	case c.version == c.flight.version: // or else the watch has brought news, which may be later than the GET
		c.ledger = nil
		c.purse.stop()
	}
	c.landed(now)
	c.decided = 0
}

// Wrote ends a Step with the ledger that the write stored.
func (c *Clerk) Wrote(ledger *v1alpha1.QuantityLedger, now time.Time) {
	c.purse.confirm(c.flight.receipt)
	for _, id := range c.flight.withdrawn {
		delete(c.withdrawals, id)
	}
	c.answer(c.flight.verdicts, &ledger.Status)
	c.Observe(ledger, ParseVersion(ledger.ResourceVersion), now)
	if c.ledger == nil {
		c.purse.stop()
	} else {
		c.purse.observe(&c.ledger.Status, now) // the watch may be ahead of the reply
	}
	c.landed(now)
}

// Conflicted ends a Step whose write lost to another, or found the ledger gone.
func (c *Clerk) Conflicted(now time.Time) {
	c.stale = c.stale || c.version == c.flight.version
	c.flight, c.decided = flight{}, 0
	if c.leader != nil {
		c.settleDue = now
	}
}

// Failed ends a Step whose outcome is unknown.
func (c *Clerk) Failed(now time.Time) {
	c.Conflicted(now)
	c.backoff = min(max(2*c.backoff, minBackoff), maxBackoff)
	c.retryAt = now.Add(c.backoff)
}

func (c *Clerk) landed(now time.Time) {
	c.fresh, c.readAt, c.stale = c.flight.arrivals, now, false
	if c.flight.verdicts != nil {
		c.backoff = 0
	}
	c.flight = flight{}
}

func (c *Clerk) answer(verdicts map[*Request]Verdict, status *v1alpha1.LedgerStatus) {
	c.queue = slices.DeleteFunc(c.queue, func(r *Request) bool {
		verdict := verdicts[r]
		if verdict != undecided {
			r.Reply(Answer{Verdict: verdict, Status: status})
		}
		return verdict != undecided
	})
}

// due returns when there is next something to decide, or the zero time.
func (c *Clerk) due(now time.Time) time.Time {
	due := times.Earliest(c.purse.due(now), c.settleDue)
	if len(c.withdrawals) > 0 {
		due = now
	}
	for _, r := range c.queue {
		if r.arrival > c.decided {
			due = now
			break
		}
		due = times.Earliest(due, r.Patience, c.readAt.Add(pollEvery))
	}
	if !due.IsZero() && due.Before(c.retryAt) {
		return c.retryAt
	}
	return due
}

// Next returns the next Step, having answered the requests that need none.
func (c *Clerk) Next(now time.Time) Step {
	for {
		if due := c.due(now); due.IsZero() || now.Before(due) {
			return Step{Wake: due}
		}
		c.flight = flight{arrivals: c.arrivals, version: c.version}
		if c.stale || (len(c.queue) > 0 && c.decided == c.arrivals && !now.Before(c.readAt.Add(pollEvery))) {
			return Step{Read: true}
		}
		c.decided = c.arrivals

		var status *v1alpha1.LedgerStatus
		if c.ledger == nil {
			c.decideWithoutLedger(now)
		} else {
			status = &c.ledger.Status
			if d := c.compose(now); d.differs(status) {
				next := *c.ledger
				next.Status = d.LedgerStatus
				return Step{Write: &next}
			}
		}

		// No write will prove that the ledger is current, so a read has to.
		for r, verdict := range c.flight.verdicts {
			if verdict != undecided && r.arrival > c.fresh {
				c.flight.verdicts = nil
				return Step{Read: true}
			}
		}
		c.answer(c.flight.verdicts, status)
		clear(c.withdrawals)
		c.flight, c.backoff = flight{}, 0
	}
}

func (c *Clerk) decideWithoutLedger(now time.Time) {
	c.settleDue = time.Time{}
	// The ledger that replaces a lost one waits out every grant.
	c.purse.flush(&draft{}, now)
	c.flight.verdicts = decideAll(&draft{}, c.queue, now)
}

// compose drafts the next ledger, and notes in the flight what writing it would mean.
func (c *Clerk) compose(now time.Time) *draft {
	d := newDraft(&c.ledger.Status)
	for _, r := range c.queue {
		if r.Op.needsRoom() {
			d.adopt(r.Terms)
		}
	}
	c.purse.flush(d, now)
	d.withdraw(c.withdrawals)
	for id := range c.withdrawals {
		c.flight.withdrawn = append(c.flight.withdrawn, id)
	}
	if c.leader != nil {
		c.settledAt, c.settleDue = now, c.leader.settle(d, c.ledger.UID, now)
	}

	c.flight.verdicts = decideAll(d, c.queue, now)
	contended := false
	for r, verdict := range c.flight.verdicts {
		contended = contended || (r.Op.needsRoom() && verdict != Admitted)
	}
	c.flight.receipt = c.purse.renew(d, contended, now)
	d.Reserved = amount.Like(d.reserved(), d.Limit)
	return d
}
