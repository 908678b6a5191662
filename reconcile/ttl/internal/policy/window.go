package policy

import "github.com/tidemark/tidemark/internal/times"

// Calendar is the times at which a rule may delete.
func (p *Policy) Calendar(r *Rule) times.Calendar {
	return times.Calendar{Window: r.Window.Weekly(), Freezes: p.freezes}
}

func (p *Policy) restricts(r *Rule) bool { return r.Window != nil || p.freezes != nil }

// Allows reports whether a rule's window is open, and no freeze is on.
func (p *Policy) Allows(r *Rule, now Instant) bool {
	return !p.restricts(r) || p.Calendar(r).Allows(now.Time())
}

// AllowedDeadline is a verdict's deadline, moved to a time at which its rule may delete.
func (p *Policy) AllowedDeadline(v *Decision, now Instant) Instant {
	if v.State != Scheduled || !p.restricts(v.Rule) {
		return v.Deadline
	}
	return Ceil(p.Calendar(v.Rule).Deadline(v.Deadline.Time(), now.Time()))
}

// Awaited ends a verdict's reason, if the calendar has moved its deadline to this one.
func (p *Policy) Awaited(v *Decision, deadline Instant) string {
	if deadline == v.Deadline {
		return ""
	}
	return ", then " + p.Calendar(v.Rule).Awaited(deadline.Time())
}
