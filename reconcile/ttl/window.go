package ttl

import (
	"cmp"

	"github.com/tidemark/tidemark/internal/times"
)

// calendar is the times at which a rule may delete.
func (p *policy) calendar(r *compiledRule) times.Calendar {
	return times.Calendar{Window: r.Window.Weekly(), Freezes: p.freezes}
}

func (p *policy) restricts(r *compiledRule) bool { return r.Window != nil || p.freezes != nil }

// allows reports whether a rule's window is open, and no freeze is on.
func (p *policy) allows(r *compiledRule, now instant) bool {
	return !p.restricts(r) || p.calendar(r).Allows(now.time())
}

// allowedDeadline is a verdict's deadline, moved to a time at which its rule may delete.
func (p *policy) allowedDeadline(v *verdict, now instant) instant {
	if v.state != scheduled || !p.restricts(v.rule) {
		return v.deadline
	}
	return ceil(p.calendar(v.rule).Deadline(v.deadline.time(), now.time()))
}

// expiry is when the entry's TTL ends, which a window or a freeze may put before its deadline.
// The brake goes by it, or a mistake that is made while the window is closed would pass.
func (e *entry) expiry() instant { return cmp.Or(e.facts().expiry, e.deadline) }

// expired reports whether the entry is overdue, or would be but for a window or a freeze.
func (e *entry) expired(now instant) bool {
	return e.phase >= phaseDue || e.phase == phaseWaiting && e.expiry() != e.deadline && e.expiry() <= now
}

// moveDeadline applies the calendar to the verdict that an idle entry is about to get.
func (b *schedule) moveDeadline(e *entry, v *verdict, now instant) {
	if v.state == undecided {
		return
	}
	expiry := v.deadline
	v.deadline = b.allowedDeadline(v, now)
	if expiry == e.expiry() && v.rule == e.rule && max(v.deadline, e.deadline) <= now {
		v.deadline = e.deadline // It has missed an opening, and is late only since this one.
	}
	if e.forgetMove(); v.deadline != expiry {
		e.extra().expiry = expiry
	}
}

// forgetMove is for an entry that gets a new deadline.
func (e *entry) forgetMove() {
	if e.rare != nil {
		e.rare.expiry = 0
	}
}

// awaitOpening moves an idle entry that has missed its opening on to the next.
func (b *schedule) awaitOpening(e *entry, now instant) {
	if deadline := b.allowedDeadline(&e.verdict, now); deadline > e.deadline {
		e.extra().expiry, e.deadline, e.notified = e.expiry(), deadline, false
	}
}

// why says where an entry's deadline came from, or what prevents one.
func (p *policy) why(e *entry) string {
	v := e.verdict
	v.deadline = e.expiry()
	return e.reasonOf(v) + p.awaited(&v, e.deadline)
}

// awaited ends a verdict's reason, if the calendar has moved its deadline to this one.
func (p *policy) awaited(v *verdict, deadline instant) string {
	if deadline == v.deadline {
		return ""
	}
	return ", then " + p.calendar(v.rule).Awaited(deadline.time())
}
