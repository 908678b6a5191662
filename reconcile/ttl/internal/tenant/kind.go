// Package tenant lets the ExpiryRules of a namespace set TTLs within the administrator's bounds, each behind a brake of its own.
package tenant

import (
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// Kind is the feature that applies the ExpiryRules for one kind to its schedule. The schedule's lock guards it.
type Kind struct {
	schedule.Passive
	schedule *schedule.Schedule
	// on is true while the policy delegates.
	on bool
	// known is true once they have been listed, and stale says why they cannot be relied on now.
	known bool
	stale error
	// recalled is true once the state has said which rules an earlier leader knew.
	recalled bool
	// predate is true if they were in force before the schedule began, and were not brought in by a reload.
	predate bool

	namespaces map[string]*namespace
	// waiting has the rules that a namespace is to get.
	waiting map[string][]policy.StoredRule
	// braked are the namespaces that have a brake. counting is true if one may await its first count, and recountAt is when all are next counted.
	braked    map[string]*namespace
	counting  bool
	recountAt policy.Instant
	// touched are the namespaces whose statuses may have changed.
	touched sets.Set[string]
}

// namespace is the ExpiryRules of one namespace and kind.
type namespace struct {
	name string
	policy.Delegations
	// guards and deleted go by the name of an ExpiryRule. A guard can outlast its rule.
	guards  map[string]*guard
	deleted map[string][]v1alpha1.Deletion
	excused schedule.Excused
	// created has when each object was created that is younger than a halt.
	created map[string]time.Time
}

// NewKind returns the feature for a schedule. It does nothing until Prepare finds that the policy delegates.
func NewKind(b *schedule.Schedule) *Kind { return &Kind{schedule: b} }

// Prepare starts or ends the use of ExpiryRules, as the policy says. judged says whether any object may have had its decision.
func (k *Kind) Prepare(judged bool) {
	switch b := k.schedule; {
	case !b.Delegates():
		*k = Kind{schedule: b}
	case !k.on:
		*k = Kind{
			schedule: b, on: true, predate: !judged, stale: kube.ErrStarting, touched: sets.New[string](),
			namespaces: map[string]*namespace{}, waiting: map[string][]policy.StoredRule{}, braked: map[string]*namespace{},
		}
	}
}

func (k *Kind) open(name string) *namespace {
	if k.namespaces[name] == nil {
		k.namespaces[name] = &namespace{
			name: name, guards: map[string]*guard{}, deleted: map[string][]v1alpha1.Deletion{}, created: map[string]time.Time{},
		}
	}
	return k.namespaces[name]
}

// Observe lets the ExpiryRules of an object's namespace change the admin's decisions.
func (k *Kind) Observe(object *kube.Object, choices []policy.Decision, now policy.Instant) bool {
	if n := k.namespaces[object.Namespace]; n != nil {
		for i, v := range choices {
			choices[i] = n.Retime(k.schedule.Policy, v, object, now.Time())
		}
		for _, g := range n.guards {
			if g.predates(object.Created) {
				n.created[object.Name] = object.Created
			}
		}
	}
	return false
}

func (k *Kind) Forget(key kube.Key) {
	if n := k.namespaces[key.Namespace]; n != nil {
		delete(n.created, key.Name)
	}
}

func (k *Kind) Queued(e *schedule.Entry, _ bool) {
	if name := e.Scope.Key.Namespace; k.namespaces[name] != nil {
		k.touched.Insert(name)
	}
}

// Offer takes in all the ExpiryRules of the cluster, by namespace. judged is as for Prepare.
func (k *Kind) Offer(all map[string][]policy.StoredRule, stale error, judged bool, now policy.Instant) {
	if !k.on {
		return
	}
	wasStale := k.stale != nil
	if k.stale = stale; stale != nil {
		return
	}
	restoring := k.Awaited()
	k.known = true
	for name := range sets.KeySet(all).Union(sets.KeySet(k.namespaces)).Union(sets.KeySet(k.waiting)) {
		k.OfferNamespace(name, all[name])
	}
	if restoring {
		// The statuses say which rules are halted, and which have changed since a leader last looked.
		for name, rules := range k.waiting {
			n := k.open(name)
			n.Set(rules)
			for _, r := range rules {
				if halt, counted := storedHalt(r); !counted || !halt.Since.IsZero() {
					k.addGuard(n, r.ExpiryRule, brake.Past{Halt: halt}, r.Generation > 1)
				}
			}
		}
		if judged {
			k.schedule.Outdate(informer.In(slices.Collect(maps.Keys(k.waiting))...))
		}
		clear(k.waiting)
	}
	if wasStale {
		k.schedule.Unblock(informer.Everywhere, now)
	}
}

// OfferNamespace takes in the ExpiryRules of one namespace. If they differ, deletions stop there until the edit is counted.
func (k *Kind) OfferNamespace(name string, rules []policy.StoredRule) {
	if !k.known {
		return
	}
	var current []*policy.ExpiryRule
	if n := k.namespaces[name]; n != nil {
		current = n.Rules
	}
	_, waits := k.waiting[name]
	oldest := slices.Clone(rules[:min(len(rules), policy.MaxExpiryRules)])
	rules = slices.DeleteFunc(oldest, func(r policy.StoredRule) bool { return !r.IsFor(k.schedule.Policy) })
	if waits || !slices.EqualFunc(current, rules, func(a *policy.ExpiryRule, b policy.StoredRule) bool { return a.Same(b.ExpiryRule) }) {
		k.waiting[name] = rules
	}
}

// Problem says why a rule cannot rely on the ExpiryRules, or is nil.
func (k *Kind) Problem(r *policy.Rule) error {
	if r.Delegates() {
		return k.stale
	}
	return nil
}

// Starting reports whether the first list of ExpiryRules is under way. To list the objects before it
// has ended would mean reading them twice.
func (k *Kind) Starting() bool { return !k.known && errors.Is(k.stale, kube.ErrStarting) }

// Awaited reports whether rules that are in force have yet to be read. The admin's brake cannot count without them.
func (k *Kind) Awaited() bool { return k.predate && !k.known }

// unsettled reports whether a change of a namespace's rules has yet to be counted.
func (k *Kind) unsettled(name string) bool {
	_, waits := k.waiting[name]
	return waits || k.braked[name] != nil && k.braked[name].counting()
}

// Deleted remembers a deletion for the status of the ExpiryRule that timed it, if one did.
func (k *Kind) Deleted(e *schedule.Entry, now policy.Instant) {
	if n, name := k.namespaces[e.Scope.Key.Namespace], e.Rule.TenantName(); n != nil && n.Named(name) != nil {
		n.deleted[name] = latest(n.deleted[name], []v1alpha1.Deletion{deletionAt(e.Name, now)})
	}
}

// Load takes in the rules of a cluster for a preview. Only the halts that are stored hold.
func (k *Kind) Load(all map[string][]policy.StoredRule, notes map[string]state.Tenancy) {
	k.Prepare(false)
	k.Offer(all, nil, false, 0)
	k.recall(notes, all, 0)
	for _, n := range k.braked {
		for name, g := range n.guards {
			if _, stands := g.Halt(); !stands {
				delete(n.guards, name)
			}
			g.Count(brake.Tally{Partial: g.halted()}, time.Time{})
		}
	}
}

func (k *Kind) On() bool { return k.on }
