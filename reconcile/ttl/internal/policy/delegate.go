package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
)

// Delegation is an ExpiryRule as it applies under one of the admin's rules.
type Delegation struct {
	*ExpiryRule
	Parent *Rule
	// Holds is true if the ExpiryRule deletes nothing by its own `after`, being unreadable or in dry run.
	// It then keeps what it selects up to maxAfter.
	Holds bool
}

// Admin is the rule of the config that r is, or was derived from.
func (r *Rule) Admin() *Rule {
	if r.Tenant != nil {
		return r.Tenant.Parent
	}
	return r
}

func (r *Rule) TenantName() string {
	if r == nil || r.Tenant == nil {
		return ""
	}
	return r.Tenant.Name
}

func (r *Rule) Delegates() bool { return r.Active && r.Delegate != nil }

func (p *Policy) Delegates() bool { return slices.ContainsFunc(p.Rules, (*Rule).Delegates) }

// ProblemUnder says why an ExpiryRule cannot be applied under an admin's rule.
func (r *ExpiryRule) ProblemUnder(parent *Rule) error {
	switch {
	case r.problem != nil:
		return r.problem
	case r.outcome != "" && !parent.knowsOutcome():
		return errors.New("spec.outcome: the administrator's rule " + parent.Name + " does not know how this kind ends; remove it")
	case r.keepLast != nil && parent.KeepsCurrent():
		return errors.New("spec.keepLast: it cannot be set for this kind; remove it")
	case r.keepLast != nil && r.keepLast.GroupBy.Label != "" && parent.revisions() != nil:
		return errors.New("spec.keepLast: revisions have their own groups; remove groupBy")
	}
	return nil
}

func (r *Rule) knowsOutcome() bool { return r.Preset != nil && r.revisions() == nil }

// derive returns the admin's rule with an ExpiryRule's times. It has the admin's name, gate and all else.
// unbounded is for the objects that the admin's rule might never delete, which a dry run must not delete either.
func derive(parent *Rule, r *ExpiryRule, unbounded bool) *Rule {
	derived, spec := *parent, *parent.TTLRule
	derived.TTLRule, derived.Tenant = &spec, &Delegation{ExpiryRule: r, Parent: parent}
	spec.After, spec.AfterField = new(parent.Delegate.Clamp(r.After)), nil
	spec.KeepLast, spec.NotifyBefore = cmp.Or(r.keepLast, spec.KeepLast), *cmp.Or(r.notifyBefore, &spec.NotifyBefore)
	if parent.knowsOutcome() {
		spec.Outcome = r.outcome
	}
	switch {
	case r.ProblemUnder(parent) != nil:
		derived.Tenant.Holds, spec.After, spec.KeepLast = true, parent.Delegate.MaxAfter, parent.KeepLast
	case r.DryRun && unbounded:
		derived.OnlyLogs, spec.DryRun = true, true
	case r.DryRun:
		// What the admin's keepLast spares must not go at maxAfter.
		derived.Tenant.Holds, spec.After, spec.KeepLast = true, parent.Delegate.MaxAfter, cmp.Or(parent.KeepLast, spec.KeepLast)
	}
	return &derived
}

// lastsUntil orders verdicts by how long they leave an object.
func (v *Decision) lastsUntil() Instant {
	if v.Deadline == 0 || v.Rule.OnlyLogs && !v.Rule.Admin().OnlyLogs {
		return math.MaxInt64
	}
	return v.Deadline
}

// SparesUntil is how long after the start of its clock keepLast spares an object. Only an ExpiryRule's own is bounded.
func (r *Rule) SparesUntil() config.Duration {
	if r.Tenant == nil || r.KeepLast != r.Tenant.keepLast || r.KeepLast == nil {
		return Forever
	}
	return *r.Delegate.MaxAfter
}

// String names the source of a TTL.
func (d *Delegation) String() string {
	name := "ExpiryRule " + d.Name
	switch {
	case d.ProblemUnder(d.Parent) != nil:
		return "the administrator's maxAfter, since " + name + " cannot be read"
	case d.Holds:
		return "the administrator's maxAfter, since " + name + " is in dry run"
	case d.Parent.Delegate.Clamp(d.After) != d.After:
		return fmt.Sprintf("%s, whose %s is outside the administrator's bounds", name, d.After)
	}
	return name
}

// Delegations are the ExpiryRules of one namespace for one kind.
type Delegations struct {
	Rules []*ExpiryRule
	// derived has one result for each pair of rules, since keepLast groups go by that.
	derived map[derivedKey]*Rule
}

type derivedKey struct {
	parent    string
	rule      *ExpiryRule
	unbounded bool
}

func (t *Delegations) Named(name string) *ExpiryRule {
	if i := slices.IndexFunc(t.Rules, func(r *ExpiryRule) bool { return r.Name == name }); i >= 0 {
		return t.Rules[i]
	}
	return nil
}

// Set puts rules in force. Those that have not changed stay the very same.
func (t *Delegations) Set(rules []StoredRule) {
	next := make([]*ExpiryRule, len(rules))
	for i, r := range rules {
		if next[i] = t.Named(r.Name); next[i] == nil || !next[i].Same(r.ExpiryRule) {
			next[i] = r.ExpiryRule
		}
	}
	t.Rules = next
	maps.DeleteFunc(t.derived, func(key derivedKey, _ *Rule) bool { return !slices.Contains(next, key.rule) })
}

func (t *Delegations) under(parent *Rule, r *ExpiryRule, unbounded bool) *Rule {
	key := derivedKey{parent.Name, r, unbounded}
	if known := t.derived[key]; known == nil || known.Admin() != parent {
		if t.derived == nil {
			t.derived = map[derivedKey]*Rule{}
		}
		t.derived[key] = derive(parent, r, unbounded)
	}
	return t.derived[key]
}

// Retime returns the verdict of the ExpiryRule that decides, or else the admin's verdict v.
func (t *Delegations) Retime(p *Policy, v Decision, object *kube.Object, now time.Time) Decision {
	byRule := v.Source <= FromField && (v.State == Immortal || v.State == Terminating || v.State == Scheduled)
	// A revision that is in use must be ranked with the older ones.
	if !v.Rule.Delegates() || !byRule && v.State != Untimed && (v.State != Unfinished || !v.Ranked()) {
		return v
	}
	var decides *ExpiryRule
	best := v
	for _, r := range t.Rules {
		if decides != nil && r.Priority < decides.Priority || !r.Selector.Selects(object.Labels) {
			continue
		}
		unbounded := r.DryRun && (v.Deadline == 0 || *v.Rule.Delegate.MaxAfter == Forever)
		own, mismatch := p.Apply(t.under(v.Rule, r, unbounded), object, now)
		if mismatch != "" {
			continue
		}
		if own.Rule.Tenant.Holds && own.lastsUntil() < v.lastsUntil() {
			own = v // To keep an object never makes it go sooner.
		}
		if decides == nil || r.Priority > decides.Priority || own.lastsUntil() > best.lastsUntil() {
			decides, best = r, own
		}
	}
	return best
}
