// Package policy answers "when is it due?" for one object: it applies the TTL rules of a kind, and gives a Decision.
// It does no I/O and reads no clock.
package policy

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// Policy is the rules that apply to one kind, in order.
type Policy struct {
	Resource  kube.Resource
	Rules     []*Rule
	Protected config.Globs
	compat    []config.Tool
	freezes   []times.Freeze
	// Narrows is true if so many rules select by a namespace's labels that an object is judged only by those that now do.
	Narrows bool
	// sharesName is true if ExpiryRules must write the kind with its group.
	sharesName bool
	// Alerts is true if Alertmanager is to hear of the kind, with AlertLabels copied.
	Alerts      bool
	AlertLabels []config.MetadataKey
	Brake       config.BrakeMode
	running     map[string]*Rule
	// selected and namespaceSelected are the labels that the rules go by.
	selected, namespaceSelected []string
}

// MaxConditional is the most rules with a namespaceSelector whose verdicts are all kept for each object.
// Up to it a relabelled namespace takes no request; beyond it memory would grow with rules times objects.
const MaxConditional = 3

func New(c *config.Config, resource kube.Resource, rules []*Rule) *Policy {
	p := &Policy{
		Resource: resource, Rules: rules, Protected: c.ProtectedNamespaces, Brake: c.Brake,
		compat: c.Compat, freezes: c.Frozen(), sharesName: sharesName(c, resource), running: map[string]*Rule{},
	}
	conditional := 0
	for _, r := range rules {
		if r.Active {
			p.running[r.Name] = r
		}
		if c.Alertmanager != nil && r.Active && r.Warns() {
			p.Alerts, p.AlertLabels = true, c.Alertmanager.Labels
		}
		if p.selected = WithKeys(p.selected, r.Selector); p.Conditional(r) {
			p.namespaceSelected = WithKeys(p.namespaceSelected, r.NamespaceSelector)
			conditional++
		} else {
			p.selected = WithKeys(p.selected, r.NamespaceSelector)
		}
	}
	p.Narrows = conditional > MaxConditional
	return p
}

// CopiesNamespaceLabels reports whether alerts need the labels of the objects' Namespaces.
func (p *Policy) CopiesNamespaceLabels() bool { return p.AlertLabels != nil && p.Resource.Namespaced }

func (p *Policy) Equal(other *Policy) bool {
	return p.sameSettings(other) && slices.Equal(p.Rules, other.Rules)
}

func (p *Policy) sameSettings(other *Policy) bool {
	return p.Resource == other.Resource && p.Narrows == other.Narrows && p.sharesName == other.sharesName &&
		slices.Equal(p.Protected, other.Protected) && slices.Equal(p.compat, other.compat) &&
		p.Alerts == other.Alerts && slices.Equal(p.AlertLabels, other.AlertLabels) && p.Brake == other.Brake &&
		slices.Equal(p.freezes, other.freezes)
}

// DiffersIn returns the namespaces in which another policy may judge an object differently.
func (p *Policy) DiffersIn(other *Policy) informer.Scope {
	differing := sets.New(p.Rules...).SymmetricDifference(sets.New(other.Rules...))
	before, after := slices.DeleteFunc(slices.Clone(p.Rules), differing.Has), slices.DeleteFunc(slices.Clone(other.Rules), differing.Has)
	if !p.sameSettings(other) || !p.Resource.Namespaced || !slices.Equal(before, after) {
		return informer.Everywhere
	}
	changed := differing.UnsortedList()
	// A `when` that fails counts against an object without a TTL only if another rule follows; see apply.
	if was, is := p.Rules[len(p.Rules)-1], other.Rules[len(other.Rules)-1]; was != is {
		changed = append(changed, slices.DeleteFunc([]*Rule{was, is}, func(r *Rule) bool { return r.When == nil || r.After != nil })...)
	}
	var namespaces []string
	for _, r := range changed {
		if r.Namespaces == nil || slices.ContainsFunc(r.Namespaces, func(glob config.Glob) bool { return !glob.Literal() }) {
			return informer.Everywhere
		}
		namespaces = append(namespaces, r.Namespaces.Texts()...)
	}
	return informer.In(namespaces...)
}

// Selecting returns the rules that may match in a namespace with these labels.
func (p *Policy) Selecting(namespace string, labels map[string]string) (rules []*Rule) {
	for _, r := range p.Rules {
		if (r.Namespaces == nil || r.Namespaces.Match(namespace)) && r.NamespaceSelector.Selects(labels) {
			rules = append(rules, r)
		}
	}
	return rules
}

func (p *Policy) ActiveRules() []*Rule {
	return slices.DeleteFunc(slices.Clone(p.Rules), func(r *Rule) bool { return !r.Active })
}

func (p *Policy) NeedsContent() bool {
	return slices.ContainsFunc(p.Rules, (*Rule).needsContent)
}

// Ranks reports whether an object's fate can depend on another of its kind.
func (p *Policy) Ranks() bool {
	return slices.ContainsFunc(p.Rules, func(r *Rule) bool { return r.Spares() > 0 || r.Delegates() })
}

func (p *Policy) NeedsNamespaces() bool { return slices.ContainsFunc(p.Rules, p.Conditional) }

// Conditional reports whether the rule's match depends on another object: the Namespace.
func (p *Policy) Conditional(r *Rule) bool {
	return r.NamespaceSelector != nil && p.Resource.Namespaced
}

// NamespaceOf is the namespace that rules and protection go by. A Namespace is its own.
func (p *Policy) NamespaceOf(object *kube.Object) string {
	if kinds.IsNamespaces(p.Resource) {
		return object.Name
	}
	return object.Namespace
}

// Judge returns the verdict of each rule that may turn out to be the first to match; choose picks
// among them. That way a relabelled namespace needs no second look at its objects.
func (p *Policy) Judge(rules []*Rule, object *kube.Object, now time.Time) (choices []Decision) {
	if p.Protected.Match(p.NamespaceOf(object)) {
		return nil
	}
	for _, r := range rules {
		if v, mismatch := p.Apply(r, object, now); mismatch == "" {
			if choices = append(choices, v); !p.Conditional(r) && !r.Unused {
				break
			}
		}
	}
	return choices
}

// Choose picks the decision that holds in a namespace, which is nil if its labels are not known.
func (p *Policy) Choose(choices []Decision, namespace *informer.Namespace) Decision {
	for _, v := range choices {
		switch {
		case namespace == nil && (p.Narrows || p.Conditional(v.Rule)):
			return Decision{Rule: v.Rule, State: Undecided}
		case namespace == nil:
			return v
		case !p.Conditional(v.Rule) || v.Rule.NamespaceSelector.Selects(namespace.Labels):
			var labelled time.Time
			for _, key := range p.namespaceSelected {
				labelled = times.Latest(labelled, namespace.LabelledAt[key])
			}
			v.Arrive(Floor(labelled))
			return v
		}
	}
	return Decision{}
}

func (p *Policy) Apply(r *Rule, object *kube.Object, now time.Time) (v Decision, mismatch string) {
	if mismatch := p.mismatch(r, object); mismatch != "" {
		return v, mismatch
	}
	holds, trouble := r.when(object)
	if trouble == nil && !holds {
		return v, "its `when` is false"
	}
	// Even with no TTL of its own, a rule that cannot tell whether it matches keeps the object from later ones.
	blocks := trouble != nil && r != p.Rules[len(p.Rules)-1]
	outcome, since, err := r.Clock(object)
	if r.Outcome != "" && outcome != "" && outcome != kinds.Outcome(r.Outcome) {
		return v, "it has " + string(outcome)
	}
	v.Rule, trouble = r, cmp.Or(trouble, err)
	if trouble == nil {
		if !since.IsZero() {
			v.Since = Ceil(since)
		}
		r.rank(&v, object)
	}
	life, err := p.Lifetime(r, object, now)
	switch {
	case object.Kept():
		v.State = Kept
	case err != nil:
		v.State, v.Problem = Invalid, new(err.Error())
	case len(life.values) == 0 && !blocks:
		v.State = Untimed
	case trouble != nil:
		v.State, v.Problem = Invalid, new(trouble.Error())
	case since.IsZero():
		v.State = Unfinished
	default:
		life.Settle(&v, since)
		if v.State == Scheduled && object.Terminating {
			v.State = Terminating
		}
		// No edit is later than the present, but for the difference between two clocks.
		if v.CanArriveLate() && v.Deadline < Floor(now.Add(time.Minute)) {
			v.Arrive(p.EditedAt(object, &v))
		}
	}
	return v, ""
}

// mismatch applies the selectors that need nothing but the object's metadata.
func (p *Policy) mismatch(r *Rule, object *kube.Object) string {
	namespace := p.NamespaceOf(object)
	switch {
	case r.Namespaces != nil && !r.Namespaces.Match(namespace):
		return "its namespace is not in `namespaces`"
	case r.ExcludeNamespaces.Match(namespace):
		return "its namespace is in `excludeNamespaces`"
	case kinds.IsNamespaces(p.Resource) && !r.NamespaceSelector.Selects(object.Labels):
		return NamespaceMismatch
	case !r.Selector.Selects(object.Labels):
		return "its labels do not match `selector`"
	case r.SkipControlled && object.Controller() != nil:
		return "it has a controller, and the rule skips those"
	case r.revisions() != nil:
		if _, mismatch := r.revisions().Of(object); mismatch != "" {
			return mismatch
		}
	}
	if !r.Unused {
		return ""
	}
	if reason := kinds.NeverUnused(p.Resource.Kind, object); reason != "" || r.Selector.Requires() {
		return reason
	}
	return kinds.Declared(p.Resource.Kind, object)
}

const NamespaceMismatch = "its namespace's labels do not match `namespaceSelector`"

func (p *Policy) RelatedKinds() (kinds []config.RelatedKind) {
	for _, r := range p.Rules {
		kinds = r.AddReads(kinds)
	}
	return kinds
}

func (p *Policy) Running(name string) *Rule { return p.running[name] }

// Want says what must be read of the kind. A node sees only its own Pods.
func (p *Policy) Want(node string) informer.Want {
	want := informer.Want{Content: p.NeedsContent(), Fresh: p.Ranks()}
	if node != "" {
		want.FieldSelector = "spec.nodeName=" + node
	}
	return want
}

func (p *Policy) Calendar(r *Rule) times.Calendar {
	return times.Calendar{Window: r.Window.Weekly(), Freezes: p.freezes}
}

func (p *Policy) restricts(r *Rule) bool { return r.Window != nil || p.freezes != nil }

func (p *Policy) Allows(r *Rule, now Instant) bool {
	return !p.restricts(r) || p.Calendar(r).Allows(now.Time())
}

// AllowedDeadline is a verdict's deadline, moved to a time at which its rule may delete.
func (p *Policy) AllowedDeadline(v *Decision, now Instant) Instant {
	if v.State != Scheduled || !p.restricts(v.Rule) {
		return v.Deadline
	}
	return Ceil(p.Calendar(v.Rule).Deadline(v.Deadline.Time(), now.Time()))
}

// Awaited ends a verdict's reason, if the calendar has moved its deadline to this one.
func (p *Policy) Awaited(v *Decision, deadline Instant) string {
	if deadline == v.Deadline {
		return ""
	}
	return ", then " + p.Calendar(v.Rule).Awaited(deadline.Time())
}
