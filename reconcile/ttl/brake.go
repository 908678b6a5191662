package ttl

import (
	"slices"
	"sync"
	"time"
)

// leaderless is how long before a reload there may have been no leader to delete what fell due.
const leaderless = time.Minute

// brake halts a rule when a reload has made too many objects overdue, its suspects. It holds until
// the last of them is gone or no longer due, so that rescuing some does not doom the rest. A rule
// for every kind has one brake for all of them.
type brake struct {
	// cutoff is set if the reload came before this term of leadership. What was overdue before the
	// reload is not known then, but what fell due after the cutoff is a mere backlog.
	cutoff instant

	mu sync.Mutex
	// caused counts all suspects, and remaining those that still are.
	caused, remaining int
	halted            bool
}

func (b *brake) holds() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.halted
}

// accuse adds suspects, and returns their total if that has just passed the limit.
func (b *brake) accuse(suspects, limit int) (total int, tripped bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.caused += suspects
	b.remaining += suspects
	tripped = !b.halted && b.caused > limit
	b.halted = b.halted || tripped
	return b.caused, tripped
}

// acquit stops counting the entry as a suspect.
func (e *entry) acquit() {
	if b := e.suspect; b != nil {
		e.suspect = nil
		b.mu.Lock()
		defer b.mu.Unlock()
		b.remaining--
		b.halted = b.halted && b.remaining > 0
	}
}

// hearAppeals acquits the suspects that are known to be overdue no longer. It waits for a change to
// be complete, since on the way an entry may be spared for a moment.
func (b *book) hearAppeals() {
	for _, e := range b.appeals {
		if e.phase < phaseDue && e.state != undecided {
			e.acquit()
		}
	}
	b.appeals = nil
}

// dismiss lets go of all suspects, for the book to be weighed anew, and reports whether it had any.
// The brake of a rule that is no longer in force stays on, for the books that still go by that rule.
func (b *book) dismiss(inForce []*rule) (had bool) {
	for e := range b.all() {
		had = had || e.suspect != nil
		if slices.ContainsFunc(inForce, func(r *rule) bool { return &r.brake == e.suspect }) {
			e.acquit()
		}
		e.suspect = nil
	}
	clear(b.holding)
	return had
}

// adopt switches to the policy of a reloaded config. A list must follow, and then weigh.
func (b *book) adopt(p *policy) {
	if !b.wary {
		for e := range b.all() {
			// Suspects that a brake still holds must not pass as having been overdue before.
			if e.before = 0; e.phase >= phaseWaiting && e.suspect == nil {
				e.before = e.deadline
			}
		}
	}
	b.dismiss(p.rules)
	b.policy, b.wary, b.complete = p, true, false
}

// weigh finds what the reload has made overdue, and returns the count for each rule that it halts.
func (b *book) weigh(now instant) map[*rule]int {
	b.advance(now)
	suspects := map[*rule]int{}
	for e := range b.all() {
		if e.phase >= phaseDue && !e.rule.rehearsal && e.madeOverdue(now) {
			e.suspect = &e.rule.brake
			suspects[e.rule]++
		}
	}
	b.wary = false
	halted := map[*rule]int{}
	for r, count := range suspects {
		if total, tripped := r.brake.accuse(count, r.MaxNewlyOverdue); tripped {
			halted[r] = total
		}
	}
	return halted
}

// madeOverdue reports whether an entry that is overdue may be so because of the reload.
func (e *entry) madeOverdue(now instant) bool {
	if cutoff := e.rule.brake.cutoff; cutoff != 0 && e.deadline > cutoff {
		return false
	}
	return e.before == 0 || e.before > now
}
