package schedule

import (
	"cmp"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

func (b *Schedule) phaseOf(e *Entry, now policy.Instant) Phase {
	_, inScope := b.Cluster(e.Scope.Key.Workspace)
	switch {
	case !inScope || e.Rule == nil || !e.Rule.Active:
		return PhaseIdle
	case e.State == policy.Invalid:
		return PhaseInvalid
	case e.State == policy.Terminating:
		return PhaseTerminating
	case e.State != policy.Scheduled || e.Gone:
		return PhaseIdle
	case e.Spared && (e.Source == policy.FromAfter || e.Rule.KeepsCurrent()) && e.Rule.SparesUntil() == policy.Forever:
		return PhaseSpared
	case now < e.Deadline && b.DemandOn(e, now) == nil:
		return PhaseWaiting
	case e.DryRunLogged && e.Rule.OnlyLogs || b.Waits(e.Scope.Key.Namespace) || b.gateOf(e) != nil || b.featureHold(e) != nil:
		return PhaseBlocked
	case e.InFlight:
		return PhaseInFlight
	case e.facts().failures == 0 || e.facts().retryAt == 0:
		return PhaseDue
	case now < e.facts().retryAt:
		return phaseRetrying
	}
	return phaseDueAgain
}

// gate is one answer of Hooks.Gate.
type gate struct {
	rule *policy.Rule
	by   brake.Origin
}

func (b *Schedule) gateOf(e *Entry) *deletion.Hold {
	g := gate{e.Rule.Admin(), e.Origin()}
	hold := b.Gate(g.rule, g.by)
	if hold != nil {
		b.closed[g] = true
	}
	return hold
}

func (b *Schedule) featureHold(e *Entry) *deletion.Hold {
	for _, f := range b.Features {
		if hold := f.Hold(e); hold != nil {
			return hold
		}
	}
	return nil
}

// Hold says what keeps an entry when its deadline comes, as far as that is known now, or is nil.
func (b *Schedule) Hold(e *Entry, now policy.Instant) *deletion.Hold {
	return cmp.Or(b.gateOf(e).At(max(e.Deadline, now).Time()), b.featureHold(e), e.facts().hold)
}

// enqueue puts an idle entry where it belongs, and counts it.
func (b *Schedule) enqueue(e *Entry, now policy.Instant) {
	b.boundSparing(e, now)
	b.awaitEdit(e, now)
	// One that has missed its opening waits for the next.
	if deadline := b.AllowedDeadline(&e.Decision, now); deadline > e.Deadline {
		e.extra().expiry, e.Deadline, e.Notified = e.Expiry(), deadline, false
	}
	e.Phase = b.phaseOf(e, now)
	if e.Phase == PhaseInvalid && !e.Notified && b.Invalid != nil {
		e.Notified = true
		b.Invalid(e)
	}
	if e.Phase == PhaseBlocked {
		// A feature's hold is about this very object, and keeps it out of the overdue ones.
		if hold := b.featureHold(e); hold != nil && !hold.OfGate() {
			e.extra().hold, e.rare.blocks = hold, true
		}
	}
	if q := b.queues[e.Phase]; q != nil {
		q.add(e)
	}
	b.count(e, +1)
}

// dequeue makes an entry idle. Its verdict must not change between enqueue and dequeue.
func (b *Schedule) dequeue(e *Entry) {
	if q := b.queues[e.Phase]; q != nil {
		q.remove(e)
	}
	b.count(e, -1)
	if e.Phase = PhaseIdle; e.facts().blocks {
		e.rare.hold, e.rare.blocks = nil, false
	}
}

func (b *Schedule) requeue(e *Entry, now policy.Instant) {
	b.dequeue(e)
	b.enqueue(e, now)
}

// Advance moves on what the passing of time, or a gate that has opened, has changed.
func (b *Schedule) Advance(now policy.Instant) {
	for e := b.timers.ripe(now); e != nil; e = b.timers.ripe(now) {
		b.dequeue(e)
		if now < e.Deadline {
			e.Notified = true
			b.Notice(e)
		}
		b.enqueue(e, now)
	}
	for g := range b.closed {
		if b.Gate(g.rule, g.by) != nil {
			continue
		}
		delete(b.closed, g)
		for e := range b.All() {
			if e.Phase == PhaseBlocked && e.Rule.Admin() == g.rule {
				b.requeue(e, now)
			}
		}
	}
}

// StillDue reports whether an entry in flight may still be deleted as it was when it was taken.
func (b *Schedule) StillDue(e, taken *Entry, id Identity, now policy.Instant) bool {
	return e.Phase == PhaseInFlight && e.Rule == taken.Rule && e.Identity() == id && b.phaseOf(e, now) == PhaseInFlight && b.Allows(e.Rule, now)
}

// Unchanged reports whether no list has begun, and the object has not been replaced, since a copy of an entry was taken.
func (b *Schedule) Unchanged(e, taken *Entry) bool {
	return b.Complete && b.Get(e.Key()) == e && e.Scope.listing == taken.listing
}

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

// Why says where an entry's deadline came from, or what prevents one.
func (b *Schedule) Why(e *Entry) string {
	v := e.Decision
	v.Deadline = e.Expiry()
	return v.Reason() + b.Awaited(&v, e.Deadline)
}
