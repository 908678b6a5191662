package ttl

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

// Count is one rule's figures for one kind.
type Count struct {
	Cluster, Rule, Kind                    string
	Tracked, Overdue, Invalid, Terminating int
	Deleted                                uint64
	LastDeletion                           time.Time
	Lateness                               Lateness
	// Held counts the objects that a step keeps past their deadline, by reason. They are not among Overdue.
	Held map[string]int
	// Recreated counts the objects that wait because their like keeps coming back. They are among neither Held nor Overdue.
	Recreated int
	// Reclaimed counts those among Deleted that went early for a quota. Reclaims is true if the rule allows that.
	Reclaimed uint64
	Reclaims  bool
	// ByNamespace divides Tracked. It is filled only on request.
	ByNamespace map[string]int
}

// RuleState is what holds for a rule as a whole.
type RuleState struct {
	Cluster, Rule  string
	Halted, DryRun bool
	// AnyKind is true for kind "*"; Skipped then counts the kinds that RBAC withholds.
	AnyKind bool
	Skipped int
}

// Snapshot is the state of some engines, sorted by cluster, rule and kind.
type Snapshot struct {
	Counts []Count
	Rules  []RuleState
	// ExpiryRules has an item for each cluster on which a rule delegates.
	ExpiryRules []ExpiryRuleCounts
}

// TakeSnapshot reads the engines, and adds up what has the same labels: the shards of a kcp, or
// two API groups' kinds of one name.
func TakeSnapshot(engines []*Engine, byNamespace bool) Snapshot {
	counts, states := map[[3]string]*Count{}, map[state.ID]*RuleState{}
	var s Snapshot
	for _, e := range engines {
		if total, watching := e.tenants.statuses.total(); watching {
			total.Cluster = e.Cluster.Name
			s.ExpiryRules = append(s.ExpiryRules, total)
		}
		e.addStates(states)
		for _, t := range e.allTrackers() {
			t.inspect(func(b *schedule) { b.addCounts(counts, byNamespace) })
		}
	}
	for count := range maps.Values(counts) {
		s.Counts = append(s.Counts, *count)
	}
	for state := range maps.Values(states) {
		s.Rules = append(s.Rules, *state)
	}
	slices.SortFunc(s.Counts, func(a, b Count) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Kind, b.Kind))
	})
	slices.SortFunc(s.ExpiryRules, func(a, b ExpiryRuleCounts) int { return cmp.Compare(a.Cluster, b.Cluster) })
	slices.SortFunc(s.Rules, func(a, b RuleState) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Rule, b.Rule))
	})
	return s
}

func (e *Engine) addStates(states map[state.ID]*RuleState) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, r := range e.rules {
		if !r.active {
			continue
		}
		key := state.ID{Cluster: e.Cluster.Name, Rule: r.Name}
		if states[key] == nil {
			states[key] = &RuleState{Cluster: e.Cluster.Name, Rule: r.Name, DryRun: r.dryRun, AnyKind: r.wildcard()}
		}
		states[key].Halted = states[key].Halted || r.brake.holds()
		for _, skip := range e.skipped {
			if slices.ContainsFunc(skip.rules, func(other *compiledRule) bool { return other.Name == r.Name }) {
				states[key].Skipped++
			}
		}
	}
}

func (b *schedule) addCounts(counts map[[3]string]*Count, byNamespace bool) {
	running := b.running()
	for key, t := range b.byRule {
		cluster, inScope := b.cluster(key.workspace)
		if !inScope || !running[key.rule] {
			continue
		}
		labels := [3]string{cluster, key.rule, b.resource.Kind}
		if counts[labels] == nil {
			counts[labels] = &Count{Cluster: cluster, Rule: key.rule, Kind: b.resource.Kind, Reclaims: b.reclaimsBy(key.rule)}
		}
		counts[labels].add(t, byNamespace)
	}
}

func (c *Count) add(t *counters, byNamespace bool) {
	c.Tracked += t.from(phaseWaiting)
	c.Overdue += t.from(phaseDue)
	for reason, n := range t.held {
		if c.Overdue -= n; reason == heldRecreated {
			c.Recreated += n
			continue
		}
		if c.Held == nil {
			c.Held = map[string]int{}
		}
		c.Held[reason] += n
	}
	c.Invalid += t.entries[phaseInvalid]
	c.Terminating += t.entries[phaseTerminating]
	c.Deleted += t.deleted
	c.Reclaimed += t.reclaimed
	c.LastDeletion = later(c.LastDeletion, t.lastDeletion)
	if t.lateness != nil {
		count, sum, buckets := t.lateness.Read()
		c.Lateness.Count += count
		c.Lateness.Sum += sum
		for i, bound := range LatenessBounds {
			c.Lateness.AtMost[i] += buckets[bound]
		}
	}
	if !byNamespace {
		return
	}
	if c.ByNamespace == nil {
		c.ByNamespace = map[string]int{}
	}
	for namespace, n := range t.byNamespace {
		c.ByNamespace[namespace] += n
	}
}

// Expiry is one tracked object.
type Expiry struct {
	Cluster, Rule, Kind string
	Key                 kube.Key
	Deadline            time.Time
	DryRun              bool
	// Held says that it stays past its deadline: a step holds it, or its ExpiryRule is halted.
	Held bool
	// Terminating says that it has been deleted, and waits for its finalizers.
	Terminating bool
}

// Upcoming calls visit for each object that is tracked or terminating, in no order. It holds up that kind's deletions, so visit must be quick.
func (e *Engine) Upcoming(visit func(Expiry)) {
	for _, t := range e.allTrackers() {
		t.inspect(func(b *schedule) {
			for entry := range b.all() {
				if terminating := entry.phase == phaseTerminating; terminating || entry.phase >= phaseWaiting {
					cluster, _ := b.cluster(entry.scope.key.Workspace)
					held := b.heldForTenant(entry) || entry.facts().heldBy != ""
					visit(Expiry{cluster, entry.rule.Name, b.resource.Kind, entry.key(), entry.deadline.time(), entry.rule.dryRun, held, terminating})
				}
			}
		})
	}
}

// Deadline is when an object will be deleted, if a rule that is not in dry run, halted or paused will do so.
func (e *Engine) Deadline(resource kube.Resource, key kube.Key) (deadline time.Time, ok bool) {
	e.mu.RLock()
	t := e.trackers[resource.GroupResource()]
	e.mu.RUnlock()
	if t != nil {
		t.inspect(func(b *schedule) {
			entry := b.get(key)
			if ok = entry != nil && entry.phase >= phaseWaiting && !entry.rule.dryRun && !b.stopped(entry.rule) && !b.heldForTenant(entry) && entry.facts().heldBy == ""; ok {
				deadline = entry.deadline.time()
			}
		})
	}
	return deadline, ok
}

// Revision changes whenever an answer of Deadline may have.
func (e *Engine) Revision() uint64 { return e.revision.Load() }

// LatenessBounds are the upper bounds of the lateness histogram, in seconds.
var LatenessBounds = [...]float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600}

// Lateness is a histogram of the time from a deadline to the accepted DELETE.
type Lateness struct {
	Count uint64
	Sum   float64
	// AtMost counts the deletions within each of LatenessBounds.
	AtMost [len(LatenessBounds)]uint64
}
