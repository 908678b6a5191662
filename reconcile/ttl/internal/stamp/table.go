// Package stamp keeps the annotation tidemark.dev/matched, from which a rule with `since: matched` counts, true.
// It also writes the last activity of Namespaces.
package stamp

import (
	"slices"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// Table has what has been seen of the objects that such a rule selects, or that still carry a stamp of ours.
type Table struct {
	schedule.Passive
	schedule *schedule.Schedule
	states   map[kube.Key]*matchState
}

func NewTable(b *schedule.Schedule) *Table {
	return &Table{schedule: b, states: map[kube.Key]*matchState{}}
}

// matchState is what has been seen of an object's state. A stamp counts only as far as it agrees with that,
// so a write that is late or refused, or a restore of etcd, makes no deletion early.
type matchState struct {
	// stamped is as Policy.StampedBy, and void is true if that stamp must go.
	stamped *policy.Rule
	void    bool
	// rule names the one with `since: matched` that decides, if any. It is not known until seen is true.
	rule string
	seen bool
	// from is the earliest time that a stamp may have.
	from policy.Instant
	// unjudged is true if no rule was tried, for want of the namespace's labels.
	unjudged bool
	// leftAlone is true for an object that is terminating, or whose last write the watch has yet to show.
	leftAlone bool
}

func (t *Table) Observe(object *kube.Object, choices []policy.Decision, _ policy.Instant) bool {
	b := t.schedule
	stamped := b.StampedBy(object)
	if stamped == nil && !slices.ContainsFunc(choices, func(v policy.Decision) bool { return v.Rule.Since.Matched }) {
		t.Forget(object.Key)
		return false
	}
	m := t.states[object.Key]
	if m == nil {
		// An object that was not remembered after a whole list was not matching then, whatever its stamp says.
		m = &matchState{seen: b.Listed}
		t.states[object.Key] = m
	}
	m.stamped, m.void, m.leftAlone = stamped, false, object.Terminating
	m.unjudged = b.Narrows && choices == nil && b.Namespace(schedule.ScopeOf(object.Key)) == nil
	return true
}

func (t *Table) Forget(key kube.Key) { delete(t.states, key) }

// Interrupt notes that a rule does not match an object now.
func (t *Table) Interrupt(key kube.Key, r *policy.Rule, now policy.Instant) {
	if m := t.states[key]; m != nil && m.stamped != nil && m.stamped.Name == r.Name {
		m.void, m.from = true, now
	}
}

// Follow takes in the verdict that holds, and stops its clock if the stamp is too old to be true.
func (t *Table) Follow(key kube.Key, v policy.Decision, now policy.Instant) policy.Decision {
	m := t.states[key]
	if m == nil || v.State == policy.Undecided || m.unjudged {
		return v
	}
	rule := ""
	if v.State >= policy.Unfinished && v.State != policy.Invalid && v.Rule.Since.Matched {
		rule = v.Rule.Name
	}
	if m.seen && rule != m.rule {
		m.from = now
	}
	m.rule, m.seen = rule, true
	switch {
	case rule == "" || v.State == policy.Unfinished:
	case v.Since < m.from:
		v = policy.Decision{Rule: v.Rule, State: policy.Unfinished}
	default:
		m.from = min(v.Since, now)
	}
	m.void = m.stamped != nil && (rule != m.stamped.Name || v.State == policy.Unfinished)
	return v
}

// Awaited reports whether the clock of an entry is about to be started.
func (t *Table) Awaited(e *schedule.Entry) bool {
	return e.AwaitsStamp() && e.Rule.Active && !t.states[e.Key()].leftAlone
}

// work returns the rule whose clock is to start, and the rule whose stamp must go. Either may be nil.
// A rule that a reload has replaced writes no more.
func (t *Table) work(e *schedule.Entry) (add, remove *policy.Rule) {
	b, m := t.schedule, t.states[e.Key()]
	if m == nil || m.leftAlone || e.Gone {
		return nil, nil
	}
	if _, inScope := b.Cluster(e.Scope.Key.Workspace); !inScope {
		return nil, nil
	}
	if e.AwaitsStamp() && e.Rule.Admin().Stamps() && slices.Contains(b.Rules, e.Rule.Admin()) {
		add = e.Rule.Admin()
	}
	if m.void && slices.Contains(b.Rules, m.stamped) {
		remove = m.stamped
	}
	return add, remove
}
