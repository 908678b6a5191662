package schedule

import (
	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// Excused are the entries that were overdue before a change, each with the name of its rule. They had their countdown.
type Excused map[*Entry]string

// Excuse returns the overdue entries of some namespaces, apart from those that a brake has yet to let pass.
func (b *Schedule) Excuse(namespaces informer.Scope, braked func(*Entry) bool, now policy.Instant) Excused {
	excused := Excused{}
	for e := range b.In(namespaces) {
		if e.Phase >= PhaseWaiting && e.Expiry() <= now && !e.Rule.OnlyLogs && !braked(e) {
			excused[e] = e.Rule.Name
		}
	}
	return excused
}

// Sudden reports whether an entry's TTL ended by a cutoff without a countdown. It goes by the expiry,
// or a mistake that is made while the window is closed would pass.
func (e *Entry) Sudden(cutoff policy.Instant, excused Excused) bool {
	return e.Expiry() <= cutoff && !e.Rule.OnlyLogs && e.Origin() != brake.ByFinished && excused[e] != e.Rule.Name
}

// Tally adds an entry that is tracked or spared to a count.
func (b *Schedule) Tally(t *brake.Tally, e *Entry, sudden bool, now policy.Instant) {
	if t.Covered++; e.Phase < PhaseWaiting {
		return
	}
	if e.Expiry() <= now && e.Origin() == brake.ByRule {
		t.Waiting++
	}
	if !sudden {
		return
	}
	if t.Sudden++; e.Expiry() > now {
		t.Reclaimed++
	}
	if e.Rule.Preset == nil && kinds.HoldsData(b.Resource.Group, b.Resource.Name) {
		t.Data, t.DataKind = t.Data+1, b.Resource.String()
	}
}

// Countable are the Uncounted namespaces whose objects have all been read.
func (b *Schedule) Countable() informer.Scope {
	if b.Uncounted.Empty() || !b.Complete {
		return informer.Scope{}
	}
	unread := b.Outdated.With(b.Rereading)
	if b.Uncounted.All() && !unread.Empty() {
		return informer.Scope{}
	}
	return b.Uncounted.Without(unread)
}

// Counted lets deletions go on in some namespaces.
func (b *Schedule) Counted(namespaces informer.Scope, now policy.Instant) {
	b.Uncounted = b.Uncounted.Without(namespaces)
	b.Unblock(namespaces, now)
}
