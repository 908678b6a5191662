package tenant

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

const (
	// recountGap is how often a halt is looked at for an approval, and for objects that have gone or been rescued.
	recountGap = time.Second
	// someLimit stands for the one that a stored halt has passed.
	someLimit = "too many objects"
)

var (
	unsettled = deletion.Holdf(deletion.Counting, "the ExpiryRules of its namespace have yet to be read or counted")
	inDryRun  = deletion.Holdf(deletion.OfTenant, "its ExpiryRule is in dry run")
)

// guard is the brake of one ExpiryRule, from a change until that has passed. It also counts the objects that the
// change has handed to another rule, so a tenant's mistake never halts the admin's.
type guard struct {
	*brake.Brake
	rule *policy.ExpiryRule
	hold *deletion.Hold
	// handsBack is true if an earlier form of the rule may have decided for objects that this one does not.
	handsBack bool
	// frozen is true for a halt that a dry run must not end.
	frozen bool
}

// Halt is the news that an ExpiryRule has been halted.
type Halt struct {
	brake.Halt
	Namespace string
	Rule      *policy.ExpiryRule
	// Deleted is true if the rule is gone, and its objects have gone back to other rules.
	Deleted bool
}

// stored is the halt as the state has it.
func (h Halt) stored(cluster string) state.Halt {
	return state.Halt{ID: state.ID{Cluster: cluster, Rule: h.Namespace + "/" + h.Rule.Name}, Digest: h.Rule.Digest, Halt: h.Halt}
}

// addGuard starts the brake of a rule that has changed.
func (k *Kind) addGuard(name string, r *policy.ExpiryRule, past brake.Past, handsBack bool) *guard {
	limits := k.schedule.Brake.Limits()
	if r.MaxNewlyOverdue != nil {
		limits = brake.Limits{Objects: int(*r.MaxNewlyOverdue)}
	}
	risky := slices.ContainsFunc(k.schedule.Rules, func(parent *policy.Rule) bool { return parent.Delegates() && parent.NeedsApproval() })
	past.Approved = past.Approved || r.DryRun || !risky
	g := &guard{
		Brake: brake.New(limits, past), rule: r, handsBack: handsBack, frozen: r.DryRun && !past.Halt.First(),
		hold: deletion.Holdf(deletion.OfTenant, "ExpiryRule %s is halted; `tidemark status`, or its own status, says how to go on", r.Name),
	}
	k.open(name).guards[r.Name], k.counting = g, true
	k.braked.Insert(name)
	return g
}

// storedHalt says whether the status shows that a rule's present form has been counted, and has its halt if there is one.
func storedHalt(r policy.StoredRule) (halt brake.Halt, counted bool) {
	c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionHalted)
	if c == nil || c.ObservedGeneration != r.Generation {
		return halt, false
	}
	if c.Status == metav1.ConditionTrue {
		halt.Since, halt.Objects = c.LastTransitionTime.Add(time.Second).UTC(), int(r.Status.Overdue)
		if c.Reason != reasonFirst {
			halt.Limit = someLimit
		}
	}
	return halt, true
}

// restore takes in the rules that a namespace had when the schedule began. Their statuses say which are
// halted, and which have changed since a leader last looked.
func (k *Kind) restore(name string, rules []policy.StoredRule) {
	k.open(name).Set(rules)
	for _, r := range rules {
		if halt, counted := storedHalt(r); !counted || !halt.Since.IsZero() {
			k.addGuard(name, r.ExpiryRule, brake.Past{Halt: halt}, r.Generation > 1)
		}
	}
}

// applyEdit puts a namespace's new rules in force, and has its objects read again.
func (k *Kind) applyEdit(name string, rules []policy.StoredRule, now policy.Instant) {
	n := k.open(name)
	if !n.counting() {
		n.excused = k.schedule.Excuse(informer.In(name), func(e *schedule.Entry) bool { return n.guardOf(e) != nil }, now)
	}
	old, oldGuards := policy.Delegations{Rules: n.Rules}, maps.Clone(n.guards)
	n.Set(rules)
	maps.DeleteFunc(n.deleted, func(rule string, _ []v1alpha1.Deletion) bool { return n.Named(rule) == nil })
	for _, r := range old.Rules {
		if n.Named(r.Name) == nil {
			k.addGuard(name, r, brake.Past{Approved: true}, true)
		}
	}
	for i, r := range n.Rules {
		if slices.Contains(old.Rules, r) {
			continue
		}
		last := oldGuards[r.Name]
		past := brake.Past{Approved: r.NoSoonerThan(old.Named(r.Name)) && (last == nil || last.Approved())}
		past.Halt, _ = storedHalt(rules[i])
		// Neither a dry run nor a rename corrects anything.
		for _, g := range oldGuards {
			if halt := standing(g); !halt.First() && g.rule.Digest == r.Digest {
				past.Halt = halt
			}
		}
		k.addGuard(name, r, past, last != nil || old.Named(r.Name) != nil || r.Generation > 1)
	}
	k.schedule.Outdate(informer.In(name))
}

// standing is the halt of a guard that has passed a limit, or zero.
func standing(g *guard) brake.Halt {
	if halt, _ := g.Halt(); !halt.First() {
		return halt
	}
	return brake.Halt{}
}

// predates reports whether the guard halted before an object was created, and so cannot have handed that back.
// A halt is dated up to two seconds late.
func (g *guard) predates(created time.Time) bool {
	halt := standing(g)
	return !halt.First() && !created.Before(halt.Since.Add(-2*time.Second))
}

func (n *namespace) counting() bool {
	for _, g := range n.guards {
		if g.Counting() {
			return true
		}
	}
	return false
}

// guardOf returns the guard that counts an overdue entry, if one does: its own rule's, or else one that may have handed it back.
func (n *namespace) guardOf(e *schedule.Entry) (found *guard) {
	if e.Rule.Delegate == nil {
		return nil
	}
	for name, g := range n.guards {
		cutoff := policy.Instant(math.MaxInt64)
		if halt := standing(g); !halt.First() {
			cutoff = policy.Floor(halt.Since)
		} else if !g.Counting() {
			continue
		}
		switch {
		case !e.Sudden(cutoff, n.excused):
		case name == e.Rule.TenantName():
			return g
		case g.handsBack && !g.predates(n.created[e.Name]) && (found == nil || name < found.rule.Name):
			found = g
		}
	}
	return found
}

// Hold implements schedule.Feature.
func (k *Kind) Hold(e *schedule.Entry) *deletion.Hold {
	name := e.Scope.Key.Namespace
	switch {
	case !k.on || e.Rule.Delegate == nil:
		return nil
	case k.stale != nil || !k.recalled || k.unsettled(name):
		return unsettled
	case e.DryRunLogged && e.Rule.OnlyLogs && !e.Rule.Admin().OnlyLogs:
		return inDryRun
	case !k.braked.Has(name):
		return nil
	}
	n := k.namespaces[name]
	if g := n.guards[e.Rule.TenantName()]; g != nil && g.Holds(e.Origin()) {
		return g.hold
	}
	if g := n.guardOf(e); g != nil {
		return g.hold
	}
	return nil
}

// HaltedBy reports whether an ExpiryRule's halt from no later than a cutoff keeps an entry, so that the admin's brake need not.
func (k *Kind) HaltedBy(e *schedule.Entry, cutoff time.Time) bool {
	if name := e.Scope.Key.Namespace; k.braked.Has(name) {
		if g := k.namespaces[name].guardOf(e); g != nil {
			halt := standing(g)
			return !halt.First() && !halt.Since.After(cutoff.Add(time.Second))
		}
	}
	return false
}

// Recounts reports whether Count has to be called again within recountGap.
func (k *Kind) Recounts() (gap time.Duration, wanted bool) { return recountGap, len(k.braked) > 0 }

// Count applies the edits that wait, and counts their effect where the objects have been read again. current is false while objects
// may be undecided. It returns the new halts, and reports whether any brake has changed.
func (k *Kind) Count(current bool, approved func(Halt) bool, now policy.Instant) (halts []Halt, changed bool) {
	b := k.schedule
	for name, rules := range k.waiting {
		// The admin's edit is counted first, so that neither is taken for the other and no tenant can put it off.
		if !b.Uncounted.Has(name) {
			delete(k.waiting, name)
			k.applyEdit(name, rules, now)
		}
	}
	recount := now >= k.recountAt
	if !current || !k.counting && !recount {
		return nil, false
	}
	if k.counting = false; recount {
		k.recountAt = now.Add(recountGap)
	}
	for name := range k.braked {
		n := k.namespaces[name]
		// A namespace that is gone never gets labels, and has no objects to decide.
		if scope := (kube.Key{Namespace: name}); b.Reading(name) || b.NeedsNamespaces() && b.Namespace(scope) == nil && b.Has(scope) {
			k.counting = k.counting || n.counting()
		} else if recount || n.counting() {
			news, moved := k.countNamespace(name, approved, now)
			halts, changed = append(halts, news...), changed || moved
		}
	}
	return halts, changed
}

func (k *Kind) countNamespace(name string, approved func(Halt) bool, now policy.Instant) (halts []Halt, changed bool) {
	b, n, tallies := k.schedule, k.namespaces[name], map[*guard]*brake.Tally{}
	for _, g := range n.guards {
		tallies[g] = &brake.Tally{}
	}
	for e := range b.In(informer.In(name)) {
		var counting *guard
		if e.Phase >= schedule.PhaseWaiting {
			// A halt goes by its own time, so that a clock which is set back does not end it.
			if g := n.guardOf(e); g != nil && (e.Expiry() <= now || !standing(g).First()) {
				counting = g
			}
		}
		if g := cmp.Or(counting, n.guards[e.Rule.TenantName()]); g != nil && e.Phase >= schedule.PhaseSpared {
			b.Tally(tallies[g], e, counting != nil, now)
		}
	}
	// Under the admin's dry run nothing is overdue, which corrects nothing.
	rehearsed := slices.ContainsFunc(b.Rules, func(r *policy.Rule) bool { return r.Delegates() && r.OnlyLogs })
	for g, tally := range tallies {
		before := *g.Brake
		last, _ := g.Halt()
		tally.Partial = g.frozen || rehearsed && !standing(g).First()
		// A status keeps whole seconds, so a halt begins at the end of one.
		g.Count(*tally, now.Time().Truncate(time.Second).Add(time.Second))
		if halt, stands := k.haltOf(name, g); stands && approved(halt) {
			g.Approve()
		} else if stands && (last.Since.IsZero() || last.Limit != halt.Limit) {
			halts = append(halts, halt)
		}
		if changed = changed || *g.Brake != before || g.Passed(); g.Passed() {
			delete(n.guards, g.rule.Name)
		}
	}
	if len(n.guards) == 0 {
		n.excused = nil
		clear(n.created)
		if k.braked.Delete(name); len(n.Rules) == 0 {
			delete(k.namespaces, name)
		}
	}
	if changed {
		k.touched.Insert(name)
		b.Unblock(informer.In(name), now)
	}
	return halts, changed
}

func (k *Kind) haltOf(name string, g *guard) (_ Halt, stands bool) {
	halt, stands := g.Halt()
	return Halt{halt, name, g.rule, k.namespaces[name].Named(g.rule.Name) == nil}, stands
}
