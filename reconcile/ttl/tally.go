package ttl

import (
	"maps"
	"slices"
	"time"
)

// LatenessBounds are the upper bounds of the lateness histogram, in seconds.
var LatenessBounds = [...]float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600}

// Lateness is a histogram of the time from a deadline to the accepted DELETE.
type Lateness struct {
	Count uint64
	Sum   float64
	// AtMost counts the deletions within each of LatenessBounds.
	AtMost [len(LatenessBounds)]uint64
}

func (l *Lateness) observe(late time.Duration) {
	l.Count++
	l.Sum += late.Seconds()
	for i, bound := range LatenessBounds {
		if late.Seconds() <= bound {
			l.AtMost[i]++
		}
	}
}

// tallyKey goes by the rule's name, so that its counters outlive a reload.
type tallyKey struct{ rule, workspace string }

// tally is kept up to date entry by entry, so that a scrape takes no longer with more objects.
type tally struct {
	entries      [phases]int
	byNamespace  map[string]int
	deleted      uint64
	lastDeletion time.Time
	lateness     Lateness
}

func (b *book) tally(r *rule, workspace string) *tally {
	key := tallyKey{r.Name, workspace}
	if b.tallies[key] == nil {
		b.tallies[key] = &tally{byNamespace: map[string]int{}}
	}
	return b.tallies[key]
}

// openTallies starts a workspace's series at 0. A rule for every kind gets them with a kind's first object.
func (b *book) openTallies(workspace string) {
	for _, r := range b.activeRules() {
		if !r.wildcard() {
			b.tally(r, workspace)
		}
	}
}

// dropTallies ends the series of rules and workspaces that have left, once their entries have.
func (b *book) dropTallies() {
	maps.DeleteFunc(b.tallies, func(key tallyKey, t *tally) bool {
		_, inScope := b.cluster(key.workspace)
		return t.entries == [phases]int{} && (!inScope || !b.runs(key.rule))
	})
}

func (p *policy) runs(name string) bool {
	return slices.ContainsFunc(p.rules, func(r *rule) bool { return r.active && r.Name == name })
}

func (b *book) count(e *entry, delta int) {
	if e.phase == phaseIdle {
		return
	}
	t := b.tally(e.rule, e.scope.key.Workspace)
	t.entries[e.phase] += delta
	if e.phase >= phaseWaiting {
		b.revision++
		namespace := e.scope.key.Namespace
		if t.byNamespace[namespace] += delta; t.byNamespace[namespace] == 0 {
			delete(t.byNamespace, namespace)
		}
	}
}

// from counts the entries in a phase and all later ones.
func (t *tally) from(first phase) (total int) {
	for _, count := range t.entries[first:] {
		total += count
	}
	return total
}
