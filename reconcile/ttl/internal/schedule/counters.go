package schedule

import (
	"maps"
	"time"

	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// countersKey goes by the rule's name, so that its counters outlive a reload.
type countersKey struct{ rule, workspace string }

// Counters is kept up to date entry by entry, so that a scrape takes no longer with more objects.
type Counters struct {
	Entries     [phases]int
	ByNamespace map[string]int
	// Held counts the entries past their deadline that a Hold keeps, by its reason.
	Held         map[string]int
	Deleted      uint64
	Reclaimed    uint64
	LastDeletion time.Time
	Lateness     histogram.Counts
}

func (b *Schedule) CountDeletion(e *Entry, reclaimed bool, now policy.Instant) {
	t := b.counters(e.Rule, e.Scope.Key.Workspace)
	t.Deleted++
	if t.LastDeletion = now.Time(); reclaimed {
		t.Reclaimed++
	} else if !e.Displaced {
		t.Lateness.Observe(histogram.Lateness, now.Sub(e.Deadline))
	}
}

// EachCounters visits those of the rules that run, with the label of their cluster.
func (b *Schedule) EachCounters(visit func(cluster, rule string, t *Counters)) {
	for key, t := range b.byRule {
		if cluster, inScope := b.Cluster(key.workspace); inScope && b.Running(key.rule) != nil {
			visit(cluster, key.rule, t)
		}
	}
}

func (b *Schedule) counters(r *policy.Rule, workspace string) *Counters {
	key := countersKey{r.Name, workspace}
	if b.byRule[key] == nil {
		b.byRule[key] = &Counters{ByNamespace: map[string]int{}, Held: map[string]int{}}
	}
	return b.byRule[key]
}

// OpenCounters starts a workspace's series at 0. A rule for every kind gets them with a kind's first object.
func (b *Schedule) OpenCounters(workspace string) {
	for _, r := range b.ActiveRules() {
		if !r.Wildcard() {
			b.counters(r, workspace)
		}
	}
}

// DropCounters ends the series of rules and workspaces that have left, once their entries have.
func (b *Schedule) DropCounters() {
	maps.DeleteFunc(b.byRule, func(key countersKey, t *Counters) bool {
		_, inScope := b.Cluster(key.workspace)
		return t.Entries == [phases]int{} && (!inScope || b.Running(key.rule) == nil)
	})
}

func (b *Schedule) count(e *Entry, delta int) {
	for _, f := range b.Features {
		f.Queued(e, delta > 0)
	}
	if e.Phase == PhaseIdle {
		return
	}
	t := b.counters(e.Rule, e.Scope.Key.Workspace)
	t.Entries[e.Phase] += delta
	if hold := e.facts().hold; hold != nil && e.Phase >= PhaseDue {
		t.Held[hold.Reason] += delta
	}
	if e.Phase >= PhaseWaiting {
		b.Revision++
		namespace := e.Scope.Key.Namespace
		if t.ByNamespace[namespace] += delta; t.ByNamespace[namespace] == 0 {
			delete(t.ByNamespace, namespace)
		}
	}
}

// From counts the entries in a phase and all later ones.
func (t *Counters) From(first Phase) (total int) {
	for _, count := range t.Entries[first:] {
		total += count
	}
	return total
}
