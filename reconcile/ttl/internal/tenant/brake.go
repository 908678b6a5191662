package tenant

import (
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
	in   *namespace
	rule *policy.ExpiryRule
	hold *deletion.Hold
	// handsBack is true if an earlier form of the rule may have decided for objects that this one does not.
	handsBack bool
	// frozen is true for a halt that a dry run must not end.
	frozen bool
}

// haltedAt is zero unless the guard has passed a limit.
func (g *guard) haltedAt() time.Time { return g.Cutoff(time.Time{}) }

func (g *guard) halted() bool { return !g.haltedAt().IsZero() }

// deleted is true if the rule is gone, and its objects have gone back to other rules.
func (g *guard) deleted() bool { return g.in.Named(g.rule.Name) == nil }

// predates reports whether the guard halted before an object was created, and so cannot have handed that back.
// A halt is dated up to two seconds late.
func (g *guard) predates(created time.Time) bool {
	return g.halted() && !created.Before(g.haltedAt().Add(-2*time.Second))
}

func (g *guard) stored(cluster string) (_ state.Halt, stands bool) {
	halt, stands := g.Halt()
	return state.Halt{ID: state.ID{Cluster: cluster, Rule: g.in.name + "/" + g.rule.Name}, Digest: g.rule.Digest, Halt: halt}, stands
}

// addGuard starts the brake of a rule that has changed.
func (k *Kind) addGuard(n *namespace, r *policy.ExpiryRule, past brake.Past, handsBack bool) *guard {
	limits := k.schedule.Brake.Limits()
	if r.MaxNewlyOverdue != nil {
		limits = brake.Limits{Objects: int(*r.MaxNewlyOverdue)}
	}
	risky := slices.ContainsFunc(k.schedule.Rules, func(parent *policy.Rule) bool { return parent.Delegates() && parent.NeedsApproval() })
	past.Approved = past.Approved || r.DryRun || !risky
	g := &guard{
		Brake: brake.New(limits, past), in: n, rule: r, handsBack: handsBack, frozen: r.DryRun && !past.Halt.First(),
		hold: deletion.Holdf(deletion.OfTenant, "ExpiryRule %s is halted; `tidemark status`, or its own status, says how to go on", r.Name),
	}
	n.guards[r.Name], k.braked[n.name], k.counting = g, n, true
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

// applyEdit puts a namespace's new rules in force, and has its objects read again.
func (k *Kind) applyEdit(n *namespace, rules []policy.StoredRule, now policy.Instant) {
	if !n.counting() {
		n.excused = k.schedule.Excuse(informer.In(n.name), func(e *schedule.Entry) bool { return n.guardOf(e) != nil }, now)
	}
	old, oldGuards := policy.Delegations{Rules: n.Rules}, maps.Clone(n.guards)
	n.Set(rules)
	maps.DeleteFunc(n.deleted, func(rule string, _ []v1alpha1.Deletion) bool { return n.Named(rule) == nil })
	for _, r := range old.Rules {
		if n.Named(r.Name) == nil {
			k.addGuard(n, r, brake.Past{Approved: true}, true)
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
			if g.halted() && g.rule.Digest == r.Digest {
				past.Halt, _ = g.Halt()
			}
		}
		k.addGuard(n, r, past, last != nil || old.Named(r.Name) != nil || r.Generation > 1)
	}
	k.schedule.Outdate(informer.In(n.name))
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
	if n == nil || e.Rule.Delegate == nil {
		return nil
	}
	for name, g := range n.guards {
		cutoff := policy.Instant(math.MaxInt64)
		if g.halted() {
			cutoff = policy.Floor(g.haltedAt())
		}
		switch {
		case !g.halted() && !g.Counting() || !e.Sudden(cutoff, n.excused):
		case name == e.Rule.TenantName():
			return g
		case g.handsBack && !g.predates(n.created[e.Name]) && (found == nil || name < found.rule.Name):
			found = g
		}
	}
	return found
}

func (k *Kind) Hold(e *schedule.Entry) *deletion.Hold {
	name := e.Scope.Key.Namespace
	n := k.braked[name]
	switch {
	case !k.on || e.Rule.Delegate == nil:
		return nil
	case k.stale != nil || !k.recalled || k.unsettled(name):
		return unsettled
	case e.DryRunLogged && e.Rule.OnlyLogs && !e.Rule.Admin().OnlyLogs:
		return inDryRun
	case n == nil:
		return nil
	}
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
	g := k.braked[e.Scope.Key.Namespace].guardOf(e)
	return g != nil && g.halted() && !g.haltedAt().After(cutoff.Add(time.Second))
}

// Recounts reports whether Count has to be called again within recountGap.
func (k *Kind) Recounts() (gap time.Duration, wanted bool) { return recountGap, len(k.braked) > 0 }

// Count applies the edits that wait, and counts their effect where the objects have been read again.
// current is false while objects may be undecided. The caller holds the schedule's lock.
func (w *Watch) Count(k *Kind, current bool, now policy.Instant) {
	b := k.schedule
	if k.known && !k.recalled && w.Control.Unknown() == nil {
		if all, stale := w.All(); stale == nil {
			k.recall(w.Control.Tenancies(w.Cluster.Name), all, now)
			w.outdateNotes()
		}
	}
	for name, rules := range k.waiting {
		// The admin's edit is counted first, so that neither is taken for the other and no tenant can put it off.
		if !b.Uncounted.Has(name) {
			delete(k.waiting, name)
			k.applyEdit(k.open(name), rules, now)
		}
	}
	if recount := now >= k.recountAt; current && (k.counting || recount) {
		if k.counting = false; recount {
			k.recountAt = now.Add(recountGap)
		}
		for name, n := range k.braked {
			// A namespace that is gone never gets labels, and has no objects to decide.
			if scope := (kube.Key{Namespace: name}); b.Reading(name) || b.NeedsNamespaces() && b.Namespace(scope) == nil && b.Has(scope) {
				k.counting = k.counting || n.counting()
			} else if recount || n.counting() {
				w.countNamespace(k, n, now)
			}
		}
	}
	for name := range k.touched {
		w.Review(statusGap, name)
	}
	clear(k.touched)
}

func (n *namespace) tally(b *schedule.Schedule, now policy.Instant) map[*guard]*brake.Tally {
	// Under the admin's dry run nothing is overdue, which corrects nothing.
	rehearsed := slices.ContainsFunc(b.Rules, func(r *policy.Rule) bool { return r.Delegates() && r.OnlyLogs })
	tallies := map[*guard]*brake.Tally{}
	for _, g := range n.guards {
		tallies[g] = &brake.Tally{Partial: g.frozen || rehearsed && g.halted()}
	}
	for e := range b.In(informer.In(n.name)) {
		if e.Phase < schedule.PhaseSpared {
			continue
		}
		// A halt goes by its own time, so that a clock which is set back does not end it.
		if g := n.guardOf(e); g != nil && e.Phase >= schedule.PhaseWaiting && (e.Expiry() <= now || g.halted()) {
			b.Tally(tallies[g], e, true, now)
		} else if own := n.guards[e.Rule.TenantName()]; own != nil {
			b.Tally(tallies[own], e, false, now)
		}
	}
	return tallies
}

func (w *Watch) countNamespace(k *Kind, n *namespace, now policy.Instant) {
	changed := false
	for g, tally := range n.tally(k.schedule, now) {
		before := *g.Brake
		last, stood := g.Halt()
		// A status keeps whole seconds, so a halt begins at the end of one.
		g.Count(*tally, now.Time().Truncate(time.Second).Add(time.Second))
		if halt, stands := g.stored(w.Cluster.Name); stands && (w.Force || w.Control.Approved(halt)) {
			g.Approve()
		} else if stands && (!stood || last.Limit != halt.Limit) {
			w.announce(g)
		}
		if changed = changed || *g.Brake != before || g.Passed(); g.Passed() {
			delete(n.guards, g.rule.Name)
		}
	}
	if len(n.guards) == 0 {
		n.excused = nil
		clear(n.created)
		if delete(k.braked, n.name); len(n.Rules) == 0 {
			delete(k.namespaces, n.name)
		}
	}
	if changed {
		k.touched.Insert(n.name)
		k.schedule.Unblock(informer.In(n.name), now)
		w.outdateNotes()
	}
}

func (w *Watch) announce(g *guard) {
	halt, name := g.condition(), g.in.name
	w.Cluster.Log.Warn("Halted an ExpiryRule", "namespace", name, "expiry_rule", g.rule.Name, "reason", halt.Message)
	event := kube.Event{Resource: policy.ExpiryRules, Key: kube.Key{Namespace: name, Name: g.rule.Name}, UID: g.rule.UID}
	if g.rule.Name == deletedRules {
		event = kube.Event{Resource: kube.Namespaces, Key: kube.Key{Name: name}, Namespace: name}
	}
	event.Reason, event.Message = halt.Reason, halt.Message
	w.Cluster.Events.Raise(event)
	w.Review(0, name)
}
