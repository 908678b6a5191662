package ttl

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

const (
	// recountGap is the least time between two counts of a halt.
	recountGap = time.Second
	// oneChange is the time within which a brake takes the demands of several ledgers for the effect of one change.
	oneChange = time.Minute
	// demandsWithin is how long the quotas get to repeat their demands, before a halt of those may end for want of any.
	demandsWithin = 10 * time.Second
)

var kindsUnread = deletion.Holdf(deletion.Counting, "its rule is for every kind, and has yet to count them all")

type brakes struct {
	// rules is replaced, never changed.
	rules atomic.Pointer[map[*policy.Rule]*ruleBrake]
	// asked is true from when a kind has become countable until the count begins.
	asked atomic.Bool
	// mu orders counts and demands. It is taken before any kind's lock.
	mu        sync.Mutex
	recountAt time.Time
	// begun is true once every kind that was there at the start has been heard of.
	begun bool
}

// ruleBrake is the guard of one rule. Apart from awaitsKinds, it needs brakes.mu.
type ruleBrake struct {
	*state.Guard
	// awaitsKinds is true for a rule for every kind until it has counted them.
	awaitsKinds atomic.Bool
	// sudden is what the present change has come to where it has been counted, and countedAt when that last grew.
	sudden    brake.Tally
	countedAt time.Time
	// demanded are the entries that are in sudden because a quota has asked for them.
	demanded map[*schedule.Entry]bool
	// deafAt is the last time at which a quota could not have asked for the rule's objects.
	deafAt time.Time
	// These are of the count under way. starting is true if one of the rule's kinds has yet to answer.
	status   state.Status
	tally    brake.Tally
	starting bool
}

// gate implements schedule.Hooks.Gate. It takes no lock.
func (e *Engine) gate(r *policy.Rule, by brake.Origin) *deletion.Hold {
	b := (*e.brakes.rules.Load())[r]
	if b == nil {
		return state.Replaced
	}
	if hold := b.Hold(by); hold != nil || !b.awaitsKinds.Load() {
		return hold
	}
	return kindsUnread
}

func (e *Engine) status(r *policy.Rule) state.Status {
	if b := (*e.brakes.rules.Load())[r]; b != nil {
		return b.Status(e.Cluster.Now())
	}
	return state.Status{}
}

// setBrakes gives each rule that has changed a new guard. What was overdue before is excused.
func (e *Engine) setBrakes(rules []*policy.Rule, described map[string]brake.Rule) {
	e.brakes.mu.Lock()
	defer e.brakes.mu.Unlock()
	now, old, next := e.Cluster.Now(), *e.brakes.rules.Load(), map[*policy.Rule]*ruleBrake{}
	statuses := map[*policy.Rule]state.Status{}
	for r, b := range old {
		statuses[r] = b.Status(now)
	}
	e.inspect(func(k *kindController) {
		k.excused = k.Excuse(informer.Everywhere, func(entry *schedule.Entry) bool {
			s := statuses[entry.Rule.Admin()]
			open := s.Counting || s.Halt != nil && !s.Halt.First() || k.Uncounted.Has(entry.Scope.Key.Namespace)
			return open && k.excused[entry] != entry.Rule.Name
		}, policy.Floor(now))
	})
	for r, b := range old {
		if slices.Contains(rules, r) && b.IsFor(described[r.Name]) {
			next[r] = b
		} else {
			b.Close()
		}
	}
	for _, r := range rules {
		if !r.Active || next[r] != nil {
			continue
		}
		id := state.ID{Cluster: e.Cluster.Name, Rule: r.Name}
		b := &ruleBrake{Guard: e.Control.Guard(id, described[r.Name], state.ModeOf(r.OnlyLogs, e.Force), e.Cluster.Log), deafAt: now}
		if b.awaitsKinds.Store(r.Wildcard() && !r.OnlyLogs); statuses[r].Counting {
			b.sudden = old[r].sudden
		}
		next[r] = b
	}
	e.brakes.rules.Store(&next)
	e.brakes.recountAt = time.Time{}
}

// countable are the namespaces in which the effect of a change can be counted now. The caller holds the lock.
func (k *kindController) countable() informer.Scope {
	// While some objects are undecided, the others wait only for a brake that has to see them all.
	needsAll := func(r *policy.Rule) bool {
		s := k.engine.status(r)
		return r.Active && (!s.Known && !r.OnlyLogs || s.Counting)
	}
	if k.Uncounted.Empty() || !k.deleting() || (k.tenants.Awaited() || k.unknown() != nil) && slices.ContainsFunc(k.Rules, needsAll) {
		return informer.Scope{}
	}
	unread := k.Outdated.With(k.Rereading)
	if k.Uncounted.All() && !unread.Empty() {
		return informer.Scope{}
	}
	return k.Uncounted.Without(unread)
}

// count hands each brake its tally, and lets deletions go on where that is done. It returns when to count again.
func (e *Engine) count() <-chan time.Time {
	b := &e.brakes
	b.mu.Lock()
	defer b.mu.Unlock()
	if e.Control.Unknown() != nil && !e.Cluster.DryRun {
		b.asked.Store(true) // The news of the state brings the next count.
		return nil
	}
	if began := time.Now(); b.asked.Swap(false) || !began.Before(b.recountAt) || !b.begun {
		if !e.countAll() {
			b.recountAt = time.Time{}
			return nil
		}
		b.recountAt = time.Now().Add(max(recountGap, shared.Rest(time.Since(began))))
	}
	return time.After(time.Until(b.recountAt))
}

// countAll reports whether any brake needs to be counted again.
func (e *Engine) countAll() (again bool) {
	brakes, now := *e.brakes.rules.Load(), e.Cluster.Now()
	for r, b := range brakes {
		b.status, b.tally, b.starting = b.Status(now), brake.Tally{Partial: e.problems[r] != nil}, errors.Is(e.problems[r], kube.ErrStarting)
		if b.demanded == nil || b.sudden.Sudden == 0 {
			b.demanded = map[*schedule.Entry]bool{}
		}
	}
	// counted are the namespaces that may go on afterwards.
	counted := map[*kindController]informer.Scope{}
	begun := e.inspect(func(k *kindController) { counted[k] = k.count(brakes, now) })
	for _, b := range brakes {
		if b.status.Counts {
			b.handIn(now)
		}
		s := b.Status(now)
		if again, begun = again || s.Counts, begun && !b.starting; !s.Counting || !b.starting {
			b.awaitsKinds.Store(false)
		}
	}
	e.brakes.begun = e.brakes.begun || begun
	e.update(func(k *kindController, now policy.Instant) {
		if !counted[k].Empty() {
			k.late = false
			k.Counted(counted[k], now)
		}
		if !again && k.Uncounted.Empty() {
			k.excused = nil
		}
	})
	return again
}

// count adds a kind to the tallies, and returns the namespaces in which that covers a change. While a rule is being counted,
// only those can have sudden objects. While it is halted, all that was overdue at the halt is counted again.
func (k *kindController) count(brakes map[*policy.Rule]*ruleBrake, now time.Time) informer.Scope {
	scope, counting := k.countable(), map[*policy.Rule]*ruleBrake{}
	unread := !k.Uncounted.Without(scope).Empty() || !k.Outdated.Empty() || !k.Rereading.Empty()
	for _, r := range k.ActiveRules() {
		b := brakes[r]
		if r.Wildcard() && isSkippable(k.problem) {
			continue
		}
		if r.Wildcard() && k.late && !scope.Empty() {
			b.Arm(now)
			b.status = b.Status(now)
		}
		b.tally.Partial = b.tally.Partial || !k.Complete || k.tenants.Awaited() || k.unknown() != nil || unread
		b.starting = b.starting || unread && (k.problem == nil || errors.Is(k.problem, kube.ErrStarting))
		if !k.Allows(r, policy.Floor(now)) || !k.deleting() {
			b.deafAt = now
		}
		if b.status.Counts {
			counting[r] = b
		}
	}
	if len(counting) > 0 {
		k.tally(counting, scope, policy.Floor(now))
	}
	return scope
}

func (k *kindController) tally(brakes map[*policy.Rule]*ruleBrake, scope informer.Scope, now policy.Instant) {
	for e := range k.All() {
		if e.Phase < schedule.PhaseSpared || brakes[e.Rule.Admin()] == nil {
			continue
		}
		b := brakes[e.Rule.Admin()]
		sudden := e.Sudden(policy.Floor(b.status.Cutoff), k.excused) && !k.tenants.HaltedBy(e, b.status.Cutoff)
		if halt := b.status.Halt; halt == nil || halt.First() {
			sudden = k.recountDemand(b, e, scope, now) || sudden && scope.Has(e.Scope.Key.Namespace)
		} else {
			sudden = sudden && !halt.Reclaim || k.Demanded(e)
		}
		k.Tally(&b.tally, e, sudden, now)
	}
}

// recountDemand reports whether a quota asks for an entry because of a change. It takes back what an earlier count
// had of that, so that a demand which is withdrawn or repeated adds nothing. What may yet go by that count stays in it.
func (k *kindController) recountDemand(b *ruleBrake, e *schedule.Entry, scope informer.Scope, now policy.Instant) bool {
	asked := k.Braked(e) && scope.Has(e.Scope.Key.Namespace) || b.demanded[e] && (k.Demanded(e) || e.InFlight)
	if b.demanded[e] {
		var t brake.Tally
		k.Tally(&t, e, true, now)
		b.sudden.Add(brake.Tally{Sudden: -t.Sudden, Data: -t.Data, Reclaimed: -t.Reclaimed})
	}
	if delete(b.demanded, e); asked && k.DemandOn(e, now) != nil {
		b.demanded[e] = true
	}
	return asked
}

// handIn gives the guard the tally, with what the same change has come to elsewhere.
func (b *ruleBrake) handIn(now time.Time) {
	t, s := b.tally, b.status
	if s.Halt != nil && !s.Halt.First() {
		t.Partial = t.Partial || s.Halt.Reclaim && t.Sudden == 0 && now.Sub(b.deafAt) < demandsWithin
		b.sudden = brake.Tally{}
	} else if s.Counting {
		if t.Sudden > 0 {
			b.countedAt = now
		}
		t.Add(b.sudden)
		b.sudden = brake.Tally{Sudden: t.Sudden, Data: t.Data, DataKind: t.DataKind, Reclaimed: t.Reclaimed}
	}
	b.Count(t, now)
	if after := b.Status(now); !after.Counting && (b.sudden.Reclaimed == 0 || after.Halt != nil) {
		b.sudden = brake.Tally{}
	}
}
