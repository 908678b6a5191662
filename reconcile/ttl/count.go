package ttl

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

const (
	// A halt is recounted every recountGap, or if that takes long, every recountRest times as long.
	recountGap  = time.Second
	recountRest = 50
	// oneChange is the time within which a brake takes the demands of several ledgers for the effect of one change.
	oneChange = time.Minute
	// demandsWithin is how long the quotas get to repeat their demands, before a halt of those may end for want of any.
	demandsWithin = 10 * time.Second
)

var kindsUnread = deletion.Holdf(deletion.Counting, "its rule is for every kind, and has yet to count them all")

// brakes is the engine's side of the brake. It only counts.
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
	// deafAt is the last time at which a quota could not have asked for the rule's objects.
	deafAt time.Time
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

// statuses says how each rule's brake stands.
func (b *brakes) statuses(now time.Time) map[*policy.Rule]state.Status {
	statuses := map[*policy.Rule]state.Status{}
	for r, one := range *b.rules.Load() {
		statuses[r] = one.Status(now)
	}
	return statuses
}

// setBrakes gives each rule that has changed a new guard. What was overdue before is excused.
func (e *Engine) setBrakes(rules []*policy.Rule, described map[string]brake.Rule) {
	e.brakes.mu.Lock()
	defer e.brakes.mu.Unlock()
	now, old, next := e.Cluster.Now(), *e.brakes.rules.Load(), map[*policy.Rule]*ruleBrake{}
	statuses := e.brakes.statuses(now)
	e.inspect(func(k *kindController) {
		k.excused = k.Excuse(informer.Everywhere, func(entry *schedule.Entry) bool {
			s := statuses[entry.Rule.Admin()]
			open := s.Counting || s.Halt != nil && !s.Halt.First() || k.Uncounted.Has(entry.Scope.Key.Namespace)
			return open && k.excused[entry] != entry.Rule.Name
		}, policy.Floor(now))
	})
	for _, r := range rules {
		if b := old[r]; b != nil && b.IsFor(described[r.Name]) {
			next[r] = b
		}
	}
	for r, b := range old {
		if next[r] == nil {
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

func (e *Engine) wakeToCount() {
	if !e.brakes.asked.Swap(true) {
		e.wake()
	}
}

// countable are the namespaces in which the effect of a change can be counted now. The caller holds the lock.
func (k *kindController) countable() informer.Scope {
	if k.Uncounted.Empty() || k.problem != nil {
		return informer.Scope{}
	}
	// While some objects are undecided, the others wait only for a brake that has to see them all.
	if k.tenants.Awaited() || k.unknown() != nil {
		statuses := k.engine.brakes.statuses(k.engine.Cluster.Now())
		if slices.ContainsFunc(k.ActiveRules(), func(r *policy.Rule) bool { return !statuses[r].Known && !r.OnlyLogs || statuses[r].Counting }) {
			return informer.Scope{}
		}
	}
	return k.Countable()
}

// count is one pass over the kinds.
type count struct {
	now      time.Time
	statuses map[*policy.Rule]state.Status
	tallies  map[*policy.Rule]*brake.Tally
	// counted are the namespaces that may go on afterwards, and starting the rules of which a kind has yet to answer.
	counted  map[*kindController]informer.Scope
	starting map[*policy.Rule]bool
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
		b.recountAt = time.Now().Add(max(recountGap, recountRest*time.Since(began)))
	}
	return time.After(time.Until(b.recountAt))
}

// countAll reports whether any brake needs to be counted again.
func (e *Engine) countAll() (again bool) {
	brakes, now := *e.brakes.rules.Load(), e.Cluster.Now()
	c := &count{now, e.brakes.statuses(now), map[*policy.Rule]*brake.Tally{}, map[*kindController]informer.Scope{}, map[*policy.Rule]bool{}}
	for r := range brakes {
		c.tallies[r] = &brake.Tally{Partial: e.problems[r] != nil}
		c.starting[r] = errors.Is(e.problems[r], kube.ErrStarting)
	}
	bound := e.inspect(func(k *kindController) { c.add(k, brakes) })
	for r, b := range brakes {
		if c.statuses[r].Counts {
			b.count(*c.tallies[r], c.statuses[r], now)
		}
		s := b.Status(now)
		c.statuses[r], again = s, again || s.Counts
		if !s.Counting || !c.starting[r] {
			b.awaitsKinds.Store(false)
		}
	}
	e.brakes.begun = e.brakes.begun || bound && !slices.Contains(slices.Collect(maps.Values(c.starting)), true)
	if len(c.counted) > 0 || again {
		e.update(func(k *kindController, now policy.Instant) { c.release(k, again, now) })
	}
	return again
}

// add counts one kind. While a rule is being counted, only the namespaces that a change has touched can have sudden
// objects. While it is halted, all that was overdue at the halt is counted again.
func (c *count) add(k *kindController, brakes map[*policy.Rule]*ruleBrake) {
	scope, wanted := k.countable(), false
	if !scope.Empty() {
		c.counted[k] = scope
	}
	for _, r := range k.ActiveRules() {
		if r.Wildcard() && isSkippable(k.problem) {
			continue
		}
		if r.Wildcard() && k.late && !scope.Empty() {
			brakes[r].Arm(c.now)
			c.statuses[r] = brakes[r].Status(c.now)
		}
		unread := !k.Uncounted.Without(scope).Empty() || !k.Outdated.Empty() || !k.Rereading.Empty()
		c.tallies[r].Partial = c.tallies[r].Partial || !k.Complete || k.tenants.Awaited() || k.unknown() != nil || unread
		c.starting[r] = c.starting[r] || unread && (k.problem == nil || errors.Is(k.problem, kube.ErrStarting))
		if wanted = wanted || c.statuses[r].Counts; !k.Allows(r, policy.Floor(c.now)) || !k.deleting() {
			brakes[r].deafAt = c.now
		}
	}
	if wanted {
		c.tally(k, scope)
	}
}

func (c *count) tally(k *kindController, scope informer.Scope) {
	for e := range k.All() {
		if e.Phase < schedule.PhaseSpared || !c.statuses[e.Rule.Admin()].Counts {
			continue
		}
		s := c.statuses[e.Rule.Admin()]
		sudden := e.Sudden(policy.Floor(s.Cutoff), k.excused) && !k.tenants.HaltedBy(e, s.Cutoff)
		if s.Halt == nil || s.Halt.First() {
			sudden = scope.Has(e.Scope.Key.Namespace) && (sudden || k.Braked(e))
		} else {
			sudden = sudden && !s.Halt.Reclaim || k.Demanded(e)
		}
		k.Tally(c.tallies[e.Rule.Admin()], e, sudden, policy.Floor(c.now))
	}
}

// count adds what the same change has come to elsewhere.
func (b *ruleBrake) count(t brake.Tally, s state.Status, now time.Time) {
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

func (c *count) release(k *kindController, again bool, now policy.Instant) {
	if scope, counted := c.counted[k]; counted {
		k.late = false
		k.PassDemands(scope)
		k.Counted(scope, now)
	}
	if !again && k.Uncounted.Empty() {
		k.excused = nil
	}
}
