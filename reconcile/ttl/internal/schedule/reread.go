package schedule

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

func (b *Schedule) BeginList() {
	b.BeginReread(informer.Everywhere)
	b.Complete, b.Outdated, b.Rereading = false, informer.Scope{}, informer.Scope{}
	b.rollouts.beginList()
	b.fingerprints.beginList()
}

func (b *Schedule) EndList(now policy.Instant) {
	b.dropUnlisted(informer.Everywhere, now)
	b.rollouts.unlisted, b.fingerprints.unlisted = nil, nil
	b.Complete, b.Listed = true, true
}

func (b *Schedule) BeginReread(namespaces informer.Scope) {
	b.Outdated, b.Rereading = b.Outdated.Without(namespaces), namespaces
	for key, s := range b.scopes {
		if namespaces.Has(key.Namespace) {
			s.listing++
		}
	}
}

func (b *Schedule) EndReread(now policy.Instant) {
	reread := b.Rereading
	b.Rereading = informer.Scope{}
	b.dropUnlisted(reread, now)
	b.Unblock(reread, now)
}

// dropUnlisted forgets the objects that neither the list nor the watch has shown since the list began.
func (b *Schedule) dropUnlisted(namespaces informer.Scope, now policy.Instant) {
	for e := range b.In(namespaces) {
		if e.listing != e.Scope.listing {
			b.depart(e, now)
		}
	}
	b.DropCounters()
}

func (b *Schedule) Unblock(namespaces informer.Scope, now policy.Instant) {
	for e := range b.In(namespaces) {
		if e.Phase == PhaseBlocked {
			b.requeue(e, now)
		}
	}
}

// Outdate stops deletions in some namespaces until their objects have been judged again.
func (b *Schedule) Outdate(namespaces informer.Scope) {
	b.Outdated = b.Outdated.With(namespaces)
	b.Reread(namespaces)
}

// Waits reports whether a change has yet to take full effect in a namespace.
func (b *Schedule) Waits(namespace string) bool {
	return b.Reading(namespace) || b.Uncounted.Has(namespace)
}

// Adopt switches to the policy of a reloaded config, and has the namespaces that it may affect reread and then counted.
func (b *Schedule) Adopt(p *policy.Policy) {
	affected := b.DiffersIn(p)
	maps.DeleteFunc(b.closed, func(g gate, _ bool) bool { return !slices.Contains(p.Rules, g.rule) })
	maps.DeleteFunc(b.selected, func(key kube.Key, _ []*policy.Rule) bool { return affected.Has(key.Namespace) })
	b.Policy, b.Uncounted = p, b.Uncounted.With(affected)
	b.Outdate(affected)
}

// rulesIn returns the rules by which to judge the objects of a scope.
func (b *Schedule) rulesIn(key kube.Key) []*policy.Rule {
	if !b.Narrows {
		return b.Rules
	}
	rules, judged := b.selected[key]
	if !judged {
		if namespace := b.Namespace(key); namespace != nil {
			rules = b.Selecting(key.Namespace, namespace.Labels)
		}
		b.selected[key] = rules
	}
	return rules
}

// Review decides again for a scope whose namespace or workspace may have changed.
func (b *Schedule) Review(key kube.Key, now policy.Instant) {
	if rules, judged := b.selected[key]; judged {
		if namespace := b.Namespace(key); namespace != nil && !slices.Equal(rules, b.Selecting(key.Namespace, namespace.Labels)) {
			delete(b.selected, key)
			b.Outdate(informer.In(key.Namespace))
		}
	}
	if s := b.scopes[key]; s != nil {
		for _, e := range s.entries {
			if choices := e.facts().choices; choices != nil {
				b.decide(e, choices, now)
			} else {
				b.requeue(e, now)
			}
		}
	}
}

// ReviewAll is Review for every scope that has had an object.
func (b *Schedule) ReviewAll(now policy.Instant) {
	for key := range sets.KeySet(b.scopes).Union(sets.KeySet(b.selected)) {
		b.Review(key, now)
	}
}

// ReviewObject decides again for one object, or for a key without a name, for all of a scope.
func (b *Schedule) ReviewObject(key kube.Key, now policy.Instant) {
	if key.Name == "" {
		b.Review(key, now)
	} else if e := b.Get(key); e != nil && e.facts().choices != nil {
		b.decide(e, e.facts().choices, now)
	}
}

// ReviewWorkspace follows a workspace that has joined or left.
func (b *Schedule) ReviewWorkspace(workspace string, now policy.Instant) {
	for key := range b.scopes {
		if key.Workspace == workspace {
			b.Review(key, now)
		}
	}
	b.OpenCounters(workspace)
	b.DropCounters()
}

// DropNamespaces forgets by which rules the namespaces that are gone were judged.
func (b *Schedule) DropNamespaces(gone func(scope kube.Key) bool) {
	maps.DeleteFunc(b.selected, func(key kube.Key, _ []*policy.Rule) bool { return gone(key) })
	maps.DeleteFunc(b.edited, func(key kube.Key, _ policy.Instant) bool { return key.Name == "" && gone(key) })
}

// Reading reports whether the objects of a namespace have yet to be read again.
func (b *Schedule) Reading(namespace string) bool {
	return b.Outdated.Has(namespace) || b.Rereading.Has(namespace)
}

// Excused are the entries that were overdue before a change, each with the name of its rule. They had their countdown.
type Excused map[*Entry]string

// Excuse returns the overdue entries of some namespaces, apart from those that a brake has yet to let pass.
func (b *Schedule) Excuse(namespaces informer.Scope, braked func(*Entry) bool, now policy.Instant) Excused {
	excused := Excused{}
	for e := range b.In(namespaces) {
		if e.Phase >= PhaseWaiting && e.Expiry() <= now && !e.Rule.OnlyLogs && !braked(e) {
			excused[e] = e.Rule.Name
		}
	}
	return excused
}

// Sudden reports whether an entry's TTL ended by a cutoff without a countdown. It goes by the expiry,
// or a mistake that is made while the window is closed would pass.
func (e *Entry) Sudden(cutoff policy.Instant, excused Excused) bool {
	return e.Expiry() <= cutoff && !e.Rule.OnlyLogs && e.Origin() != brake.ByFinished && excused[e] != e.Rule.Name
}

func (b *Schedule) Tally(t *brake.Tally, e *Entry, sudden bool, now policy.Instant) {
	if t.Covered++; e.Phase < PhaseWaiting {
		return
	}
	if e.Expiry() <= now && e.Origin() == brake.ByRule {
		t.Waiting++
	}
	if !sudden {
		return
	}
	if t.Sudden++; e.Expiry() > now {
		t.Reclaimed++
	}
	if e.Rule.Preset == nil && kinds.HoldsData(b.Resource.Group, b.Resource.Name) {
		t.Data, t.DataKind = t.Data+1, b.Resource.String()
	}
}

func (b *Schedule) Counted(namespaces informer.Scope, now policy.Instant) {
	for e, d := range b.reclaiming.demands {
		d.braked = d.braked && !namespaces.Has(e.Scope.Key.Namespace)
	}
	b.Uncounted = b.Uncounted.Without(namespaces)
	b.Unblock(namespaces, now)
}
