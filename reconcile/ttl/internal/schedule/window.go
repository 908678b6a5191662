package schedule

import (
	"cmp"

	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// Expiry is when the entry's TTL ends, which a window or a freeze may put before its deadline.
func (e *Entry) Expiry() policy.Instant { return cmp.Or(e.facts().expiry, e.Deadline) }

// moveDeadline applies the calendar to the verdict that an idle entry is about to get.
func (b *Schedule) moveDeadline(e *Entry, v *policy.Decision, now policy.Instant) {
	if v.State == policy.Undecided {
		return
	}
	expiry := v.Deadline
	v.Deadline = b.AllowedDeadline(v, now)
	if expiry == e.Expiry() && v.Rule == e.Rule && max(v.Deadline, e.Deadline) <= now {
		v.Deadline = e.Deadline // It has missed an opening, and is late only since this one.
	}
	if e.forgetMove(); v.Deadline != expiry {
		e.extra().expiry = expiry
	}
}

// forgetMove is for an entry that gets a new deadline.
func (e *Entry) forgetMove() {
	if e.rare != nil {
		e.rare.expiry = 0
	}
}

// awaitOpening moves an idle entry that has missed its opening on to the next.
func (b *Schedule) awaitOpening(e *Entry, now policy.Instant) {
	if deadline := b.AllowedDeadline(&e.Decision, now); deadline > e.Deadline {
		e.extra().expiry, e.Deadline, e.Notified = e.Expiry(), deadline, false
	}
}

// Why says where an entry's deadline came from, or what prevents one.
func (b *Schedule) Why(e *Entry) string {
	v := e.Decision
	v.Deadline = e.Expiry()
	return v.Reason() + b.Awaited(&v, e.Deadline)
}
