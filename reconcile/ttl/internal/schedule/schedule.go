// Package schedule orders the objects of one kind by deadline, and hands out those that are due.
// It does no I/O and reads no clock.
package schedule

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// Hooks are what a schedule needs to know beyond the objects, and whom it tells. Only the first four are required.
type Hooks struct {
	// Namespace is that of a scope, or nil if its labels are not known.
	Namespace func(scope kube.Key) *informer.Namespace
	// Cluster is the label of a workspace, if that is in scope.
	Cluster func(workspace string) (string, bool)
	// Gate says why a rule of the config may not delete now.
	Gate  func(*policy.Rule, brake.Origin) *deletion.Hold
	Edits EditStore
	// Invalid is told of an entry that has a new problem, and Notice of one that goes soon.
	Invalid, Notice func(*Entry)
	// Recreated is told of an entry that is held because its like keeps coming back.
	Recreated func(*Entry, *kube.Object)
	// Reread asks for the objects of some namespaces again.
	Reread func(informer.Scope)
	// Used is told of each sign that a rule for unused objects does not match one. Even a view with gaps may show that.
	Used func(kube.Key, *policy.Rule, policy.Instant)
	// Judged is told the decision on every object, also on one that is not remembered.
	Judged func(*kube.Object, policy.Decision)
}

// Controller runs a schedule in the daemon, and serves the features that make requests.
type Controller interface {
	// Inspect and Update run their argument under the schedule's lock. Update then does whatever has become due.
	Inspect(func())
	Update(func(policy.Instant))
	// Go runs work that the controller waits for when it stops.
	Go(func(context.Context))
	// Report is called, under the lock, when the problem of a rule may have changed.
	Report()
	CountError(r *policy.Rule, reason string)
}

// Feature has a say in the fate of a kind's objects, and keeps its own facts about them by key.
type Feature interface {
	// Observe may change the decisions of the rules that can match. It reports whether the object must be
	// remembered, to be decided again without being read.
	Observe(object *kube.Object, choices []policy.Decision, now policy.Instant) (remember bool)
	// Forget is called when an object is not, or no longer, remembered.
	Forget(kube.Key)
	// Resolve returns the choices that hold now, and must leave the given ones as they are. Follow takes in the one that was chosen.
	Resolve(key kube.Key, choices []policy.Decision, now policy.Instant) []policy.Decision
	Follow(key kube.Key, chosen policy.Decision, now policy.Instant) policy.Decision
	// Queued is told of an entry that has entered its phase, or is about to leave it.
	Queued(e *Entry, entered bool)
	// Hold keeps an entry that is due. The feature calls Unblock when that may have ended.
	Hold(*Entry) *deletion.Hold
}

// Passive is a Feature that does nothing, for others to embed.
type Passive struct{}

func (Passive) Observe(*kube.Object, []policy.Decision, policy.Instant) bool { return false }
func (Passive) Forget(kube.Key)                                              {}
func (Passive) Resolve(_ kube.Key, choices []policy.Decision, _ policy.Instant) []policy.Decision {
	return choices
}
func (Passive) Follow(_ kube.Key, chosen policy.Decision, _ policy.Instant) policy.Decision {
	return chosen
}
func (Passive) Queued(*Entry, bool)        {}
func (Passive) Hold(*Entry) *deletion.Hold { return nil }

// Schedule holds what must be remembered about the objects of one kind. It is not safe for concurrent use.
type Schedule struct {
	*policy.Policy
	Hooks
	// Controller is nil in a preview.
	Controller
	// Features are asked in order.
	Features []Feature
	scopes   map[kube.Key]*Scope
	byRule   map[countersKey]*Counters
	// timers wait for a deadline or a notice, and retries for their back-off.
	timers, retries queue
	// due wait for their first request, and again for a further one.
	due, again turns
	// queues has those four, by the phase of their entries.
	queues     [phases]container
	pace       pace
	loops      loops
	reclaiming reclaiming
	rollouts   memory[kube.Key, rollout]
	// fingerprints go by idOf. edited has the edits that this schedule has noted.
	fingerprints memory[uint64, uint64]
	edited       map[kube.Key]policy.Instant
	// closed are the gates that have blocked entries here.
	closed map[gate]bool
	// selected has the rules by which each namespace's objects were judged, if the policy narrows.
	selected map[kube.Key][]*policy.Rule

	// Complete is true from the end of a list to the start of the next, and Listed from the end of the first.
	Complete, Listed bool
	// After a change a namespace is Outdated, then Rereading, and Uncounted until the brakes have
	// seen the effect. Nothing in it is deleted before that.
	Outdated, Rereading, Uncounted informer.Scope
	// Revision changes whenever an entry enters or leaves the schedule.
	Revision uint64
}

func New(p *policy.Policy, hooks Hooks) *Schedule {
	b := &Schedule{
		Policy: p, Hooks: hooks, scopes: map[kube.Key]*Scope{}, byRule: map[countersKey]*Counters{},
		closed: map[gate]bool{}, selected: map[kube.Key][]*policy.Rule{}, edited: map[kube.Key]policy.Instant{},
		rollouts: memory[kube.Key, rollout]{seen: map[kube.Key]rollout{}}, fingerprints: memory[uint64, uint64]{seen: map[uint64]uint64{}},
		pace:       pace{byScope: map[kube.Key]int{}},
		loops:      loops{known: map[loopKey]loop{}, rounds: map[*Entry]loopRound{}},
		reclaiming: reclaiming{demands: map[*Entry]*Demand{}, passedOver: map[*Entry]policy.Instant{}, byLedger: map[kube.Key][]*Entry{}},
	}
	b.queues = [phases]container{PhaseWaiting: &b.timers, PhaseDue: &b.due, phaseRetrying: &b.retries, phaseDueAgain: &b.again}
	return b
}

// Has reports whether any object of a scope is remembered, and Empty whether none at all is.
func (b *Schedule) Has(scope kube.Key) bool { return b.scopes[scope] != nil }
func (b *Schedule) Empty() bool             { return len(b.scopes) == 0 }

func (b *Schedule) Namespaces() (namespaces []string) {
	for key := range b.scopes {
		namespaces = append(namespaces, key.Namespace)
	}
	return namespaces
}

func (b *Schedule) Get(key kube.Key) *Entry {
	if s := b.scopes[ScopeOf(key)]; s != nil {
		return s.entries[key.Name]
	}
	return nil
}

func (b *Schedule) All() iter.Seq[*Entry] { return b.In(informer.Everywhere) }

func (b *Schedule) In(namespaces informer.Scope) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for key, s := range b.scopes {
			if !namespaces.Has(key.Namespace) {
				continue
			}
			for _, e := range s.entries {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (b *Schedule) Observe(object *kube.Object, at time.Time) {
	now, scope, e := policy.Floor(at), ScopeOf(object.Key), b.Get(object.Key)
	if e != nil && e.listing == e.Scope.listing && e.knowsBetter(object) {
		return
	}
	if e != nil && e.Identity().UID != object.UID {
		b.depart(e, now)
		e = nil
	}
	choices, lasting := b.Judge(b.rulesIn(scope), object, at), false
	for _, f := range b.Features {
		lasting = f.Observe(object, choices, now) || lasting
	}
	b.noticeRollback(object, choices, now)
	b.noticeEdit(object, choices, now)
	if b.Judged != nil {
		b.Judged(object, b.choose(object.Key, choices, now))
	}
	remembered := func(v policy.Decision) bool { return v.Rule.Active && (v.State >= policy.Invalid || v.Ranked()) }
	switch matters := lasting || slices.ContainsFunc(choices, remembered); {
	case !matters && e != nil:
		b.drop(e, now)
		return
	case !matters:
		b.forgetFacts(object.Key)
		return
	case e == nil:
		if b.scopes[scope] == nil {
			b.scopes[scope] = &Scope{Key: scope, entries: map[string]*Entry{}}
		}
		e = &Entry{Scope: b.scopes[scope], Name: object.Name}
		e.Scope.entries[e.Name] = e
		defer b.arrive(e, object, now)
	}
	e.setIdentity(object)
	e.listing, e.Gone, e.Unsure = e.Scope.listing, false, false
	if lasting || b.Narrows || b.Conditional(choices[0].Rule) {
		e.extra().choices = append([]policy.Decision{}, choices...) // Never nil, though there may be none.
	} else if e.rare != nil {
		e.rare.choices = nil
	}
	b.decide(e, choices, now)
}

func (b *Schedule) forgetFacts(key kube.Key) {
	delete(b.edited, key)
	for _, f := range b.Features {
		f.Forget(key)
	}
}

func (b *Schedule) choose(key kube.Key, choices []policy.Decision, now policy.Instant) policy.Decision {
	for _, f := range b.Features {
		choices = f.Resolve(key, choices, now)
	}
	if b.Narrows || slices.ContainsFunc(choices, func(v policy.Decision) bool { return b.Conditional(v.Rule) }) {
		return b.Choose(choices, b.Namespace(ScopeOf(key)))
	}
	return b.Choose(choices, nil)
}

// knowsBetter reports whether a lagging watch brings a state that a request of ours has overtaken.
func (e *Entry) knowsBetter(object *kube.Object) bool {
	known := e.Identity()
	return kube.Older(object.ResourceVersion, known.ResourceVersion) || e.Gone && known.UID == object.UID && !object.Terminating
}

func (b *Schedule) Forget(object *kube.Object, now policy.Instant) {
	b.rollouts.swap(object.Key, rollout{})
	b.fingerprints.swap(idOf(object), 0)
	if e := b.Get(object.Key); e != nil && e.Identity().UID == object.UID {
		b.depart(e, now)
	}
}

func (b *Schedule) drop(e *Entry, now policy.Instant) {
	b.dequeue(e)
	b.leaveGroup(e, now)
	b.forgetFacts(e.Key())
	delete(b.reclaiming.demands, e)
	delete(b.reclaiming.passedOver, e)
	if !e.InFlight { // The watch can show a deletion before its answer comes, which has yet to count the round.
		delete(b.loops.rounds, e)
	}
	if delete(e.Scope.entries, e.Name); len(e.Scope.entries) == 0 {
		delete(b.scopes, e.Scope.Key)
	}
}

func (b *Schedule) decide(e *Entry, choices []policy.Decision, now policy.Instant) {
	old, v := e.Decision, b.choose(e.Key(), choices, now)
	for _, f := range b.Features {
		v = f.Follow(e.Key(), v, now)
	}
	v = b.afterEdit(e, b.withGrace(e.Key(), v), now)
	if v.State == policy.Undecided {
		// A gap in the view of namespaces is no news about the object, and must not repeat its Events.
		v.Deadline, v.Problem = old.Deadline, old.Problem
	}

	b.dequeue(e)
	b.moveDeadline(e, &v, now)
	if v.Rule != old.Rule || v.Group != old.Group || v.Since != old.Since || v.Revision != old.Revision {
		b.leaveGroup(e, now)
	}
	if v.Deadline != old.Deadline || !v.SameProblem(&old) {
		e.DryRunLogged, e.Notified, e.Displaced = false, false, false
		if e.rare != nil {
			e.rare.failures, e.rare.hold = 0, nil
		}
	}
	e.Decision = v
	e.trim()
	b.joinGroup(e, now)
	b.enqueue(e, now)
}
