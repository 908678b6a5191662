package ttl

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

type Count struct {
	state.ID
	Kind                                   string
	Tracked, Overdue, Invalid, Terminating int
	Deleted                                uint64
	LastDeletion                           time.Time
	Lateness                               histogram.Counts
	// Held counts the objects that a check keeps past their deadline, by reason. They are not among Overdue.
	Held map[string]int
	// Recreated counts the objects that wait because their like keeps coming back. They are among neither Held nor Overdue.
	Recreated int
	// Reclaimed counts those among Deleted that went early for a quota. Reclaims is true if the rule allows that.
	Reclaimed uint64
	Reclaims  bool
	// ByNamespace divides Tracked. It is filled only on request.
	ByNamespace map[string]int
}

type RuleState struct {
	state.ID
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
func TakeSnapshot(engines []*Engine, byNamespace bool) (s Snapshot) {
	counts, states := map[[3]string]*Count{}, map[state.ID]*RuleState{}
	for _, e := range engines {
		if total, watching := e.tenants.Total(); watching {
			s.ExpiryRules = append(s.ExpiryRules, total)
		}
		e.addStates(states)
		e.inspect(func(k *kindController) {
			k.EachCounters(func(cluster, rule string, t *schedule.Counters) {
				labels := [3]string{cluster, rule, k.Resource.Kind}
				if counts[labels] == nil {
					counts[labels] = &Count{
						ID: state.ID{Cluster: cluster, Rule: rule}, Kind: k.Resource.Kind, Reclaims: k.Running(rule).Reclaim != nil,
						Held: map[string]int{}, ByNamespace: map[string]int{},
					}
				}
				counts[labels].add(t, byNamespace)
			})
		})
	}
	for _, count := range counts {
		s.Counts = append(s.Counts, *count)
	}
	for _, id := range slices.SortedFunc(maps.Keys(states), state.ID.Compare) {
		s.Rules = append(s.Rules, *states[id])
	}
	slices.SortFunc(s.Counts, func(a, b Count) int { return cmp.Or(a.Compare(b.ID), cmp.Compare(a.Kind, b.Kind)) })
	slices.SortFunc(s.ExpiryRules, func(a, b ExpiryRuleCounts) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return s
}

func (e *Engine) addStates(states map[state.ID]*RuleState) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for r := range *e.brakes.rules.Load() {
		key := state.ID{Cluster: e.Cluster.Name, Rule: r.Name}
		states[key] = cmp.Or(states[key], &RuleState{ID: key, DryRun: r.OnlyLogs, AnyKind: r.Wildcard()})
		states[key].Halted = states[key].Halted || e.status(r).Halted()
		for _, skip := range e.skipped {
			if skip.Running(r.Name) != nil {
				states[key].Skipped++
			}
		}
	}
}

func (c *Count) add(t *schedule.Counters, byNamespace bool) {
	c.Tracked += t.From(schedule.PhaseWaiting)
	c.Overdue += t.From(schedule.PhaseDue)
	for reason, n := range t.Held {
		if c.Overdue -= n; reason == schedule.Recreated.Reason {
			c.Recreated += n
		} else {
			c.Held[reason] += n
		}
	}
	c.Invalid += t.Entries[schedule.PhaseInvalid]
	c.Terminating += t.Entries[schedule.PhaseTerminating]
	c.Deleted += t.Deleted
	c.Reclaimed += t.Reclaimed
	c.LastDeletion = times.Latest(c.LastDeletion, t.LastDeletion)
	c.Lateness.Add(t.Lateness)
	if byNamespace {
		for namespace, n := range t.ByNamespace {
			c.ByNamespace[namespace] += n
		}
	}
}

type Expiry struct {
	state.ID
	Kind     string
	Key      kube.Key
	Deadline time.Time
	DryRun   bool
	// Hold is what keeps it when its deadline comes, if anything is known to.
	Hold *deletion.Hold
	// Terminating says that it has been deleted, and waits for its finalizers; Invalid that a value on it cannot be read.
	Terminating, Invalid bool
}

// Upcoming calls visit for each object that is tracked, terminating or invalid, in no order.
// It holds up that kind's deletions, so visit must be quick.
func (e *Engine) Upcoming(visit func(Expiry)) {
	now := policy.Floor(e.Cluster.Now())
	e.inspect(func(k *kindController) {
		for entry := range k.All() {
			if entry.Phase == schedule.PhaseIdle || entry.Phase == schedule.PhaseSpared {
				continue
			}
			cluster, _ := k.Cluster(entry.Scope.Key.Workspace)
			visit(Expiry{
				ID: state.ID{Cluster: cluster, Rule: entry.Rule.Name}, Kind: k.Resource.Kind, Key: entry.Key(),
				Deadline: entry.Deadline.Time(), DryRun: entry.Rule.OnlyLogs, Hold: k.hold(entry, now),
				Terminating: entry.Phase == schedule.PhaseTerminating, Invalid: entry.Phase == schedule.PhaseInvalid,
			})
		}
	})
}

var forbidden = deletion.Holdf("forbidden", "Tidemark may not delete it")

// hold is Schedule.Hold for a report, which also knows of a right that is missing. The caller holds the lock.
func (k *kindController) hold(e *schedule.Entry, now policy.Instant) *deletion.Hold {
	if a := k.access[e.Rule.Admin()]; a != nil && a.denial != nil && (a.namespace == "" || a.namespace == e.Scope.Key.Namespace) {
		return forbidden
	}
	return k.Hold(e, now)
}

// AlertGroups returns the objects that are within their notifyBefore, if the config has `alertmanager`.
func (e *Engine) AlertGroups() (groups []alertmanager.Group) {
	e.inspect(func(k *kindController) {
		groups = append(groups, k.notifier.AlertGroups(e.Node, k.namespaceProblem != nil || !k.related.Complete(k.Policy))...)
	})
	return groups
}

// Deadline is when an object will be deleted, unless its rule is in dry run or something holds it.
func (e *Engine) Deadline(resource kube.Resource, key kube.Key) (deadline time.Time, ok bool) {
	e.mu.RLock()
	k := e.kinds[resource.GroupResource()]
	e.mu.RUnlock()
	if k != nil {
		k.Inspect(func() {
			entry := k.Get(key)
			tracked := entry != nil && entry.Phase >= schedule.PhaseWaiting
			if ok = tracked && !entry.Rule.OnlyLogs && k.hold(entry, policy.Floor(e.Cluster.Now())) == nil; ok {
				deadline = entry.Deadline.Time()
			}
		})
	}
	return deadline, ok
}

// Revision changes whenever an answer of Deadline may have.
func (e *Engine) Revision() uint64 { return e.revision.Load() }
