package ttl

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// compiledRule is a rule with its state. It lasts through every reload that leaves its digest as it is.
type compiledRule struct {
	*config.TTLRule
	digest string
	// active is false for a rule that another process runs. It still holds the objects that it
	// matches, or a later rule would delete them by the wrong deadline.
	active bool
	// dryRun is true if the rule or the process is in dry run.
	dryRun bool
	brake  *brake
	// tenant is set on a rule that was derived for an ExpiryRule.
	tenant *delegation
	// related are the kinds that it reads beside its own.
	related []config.RelatedKind
	// tests is its MatchDigest. Its stamps count only if they have that, and are not from before stampsFrom.
	tests      string
	stampsFrom time.Time
	// keptKinds are those in which keepHolds has found a kept object. It looks there first.
	keptKinds *sync.Map
}

// compile returns a config's rules. It reuses those of known that have not changed.
func compile(c *config.Config, known []*compiledRule, runs func(*config.Rule) bool, dryRun bool) []*compiledRule {
	byDigest := make(map[string]*compiledRule, len(known))
	for _, r := range known {
		byDigest[r.digest] = r
	}
	rules := make([]*compiledRule, len(c.TTL))
	for i, spec := range c.TTL {
		digest := config.Digest(&spec)
		if rules[i] = byDigest[digest]; rules[i] == nil {
			rules[i] = &compiledRule{
				TTLRule: new(spec), digest: digest, active: runs(&spec.Rule), dryRun: dryRun || spec.DryRun, brake: &brake{}, keptKinds: &sync.Map{},
			}
			if spec.Since.Matched || spec.Since.Activity != nil {
				rules[i].related, rules[i].tests = spec.Related(), spec.MatchDigest()
			}
		}
	}
	return rules
}

func (r *compiledRule) wildcard() bool { return r.Kind == config.AnyKind }

// scoped reports whether the rule selects by namespace.
func (r *compiledRule) scoped() bool { return r.Namespaces != nil || r.NamespaceSelector != nil }

func (r *compiledRule) needsContent() bool {
	since := r.Since
	return r.Preset != nil && !r.Preset.MetadataOnly() || since.Conditions != nil ||
		since.Field != nil && !since.Field.MetadataOnly() || since.CEL != nil && !since.CEL.MetadataOnly() ||
		r.When != nil && !r.When.MetadataOnly() || r.AfterField != nil && !r.AfterField.MetadataOnly()
}

// policy is the rules that apply to one kind, in order.
type policy struct {
	resource  kube.Resource
	rules     []*compiledRule
	protected config.Globs
	compat    []config.Tool
	freezes   []times.Freeze
	// narrows is true if so many rules select by a namespace's labels that an object is judged only by those that now do.
	narrows bool
	// sharesName is true if ExpiryRules must write the kind with its group.
	sharesName bool
	alerts     alerting
}

// maxConditional is the most rules with a namespaceSelector whose verdicts are all kept for each object.
// Up to it a relabelled namespace takes no request; beyond it memory would grow with rules times objects.
const maxConditional = 3

func newPolicy(c *config.Config, resource kube.Resource, rules []*compiledRule) *policy {
	p := &policy{resource: resource, rules: rules, protected: c.ProtectedNamespaces, compat: c.Compat, freezes: c.Frozen(), sharesName: sharesName(c, resource)}
	p.alerts = newAlerting(c, rules)
	conditional := 0
	for _, r := range rules {
		if p.conditional(r) {
			conditional++
		}
	}
	p.narrows = conditional > maxConditional
	return p
}

func (p *policy) equal(other *policy) bool {
	return p.sameSettings(other) && slices.Equal(p.rules, other.rules)
}

func (p *policy) sameSettings(other *policy) bool {
	return p.resource == other.resource && p.narrows == other.narrows && p.sharesName == other.sharesName &&
		slices.Equal(p.protected, other.protected) && slices.Equal(p.compat, other.compat) && p.alerts.equal(other.alerts) && slices.Equal(p.freezes, other.freezes)
}

// differsIn returns the namespaces in which another policy may judge an object differently.
func (p *policy) differsIn(other *policy) informer.Scope {
	shared := func(rules, with []*compiledRule) (both, own []*compiledRule) {
		known := sets.New(with...)
		for _, r := range rules {
			if known.Has(r) {
				both = append(both, r)
			} else {
				own = append(own, r)
			}
		}
		return both, own
	}
	before, removed := shared(p.rules, other.rules)
	after, added := shared(other.rules, p.rules)
	if !p.sameSettings(other) || !p.resource.Namespaced || !slices.Equal(before, after) {
		return informer.Everywhere
	}
	changed := slices.Concat(removed, added)
	// A `when` that fails counts against an object without a TTL only if another rule follows; see apply.
	if was, is := p.rules[len(p.rules)-1], other.rules[len(other.rules)-1]; was != is {
		changed = append(changed, slices.DeleteFunc([]*compiledRule{was, is}, func(r *compiledRule) bool { return r.When == nil || r.After != nil })...)
	}
	var namespaces []string
	for _, r := range changed {
		if r.Namespaces == nil {
			return informer.Everywhere
		}
		for _, glob := range r.Namespaces {
			if !glob.Literal() {
				return informer.Everywhere
			}
			namespaces = append(namespaces, string(glob))
		}
	}
	return informer.In(namespaces...)
}

// selecting returns the rules that may match in a namespace with these labels.
func (p *policy) selecting(namespace string, labels map[string]string) (rules []*compiledRule) {
	for _, r := range p.rules {
		if (r.Namespaces == nil || r.Namespaces.Match(namespace)) && r.NamespaceSelector.Selects(labels) {
			rules = append(rules, r)
		}
	}
	return rules
}

func (p *policy) activeRules() []*compiledRule {
	return slices.DeleteFunc(slices.Clone(p.rules), func(r *compiledRule) bool { return !r.active })
}

func (p *policy) needsContent() bool {
	return slices.ContainsFunc(p.rules, (*compiledRule).needsContent)
}

// ranks reports whether an object's fate can depend on another of its kind.
func (p *policy) ranks() bool {
	return slices.ContainsFunc(p.rules, func(r *compiledRule) bool { return r.spares() > 0 || r.delegates() })
}

func (p *policy) needsNamespaces() bool { return slices.ContainsFunc(p.rules, p.conditional) }

// conditional reports whether the rule's match depends on another object: the Namespace.
func (p *policy) conditional(r *compiledRule) bool {
	return r.NamespaceSelector != nil && p.resource.Namespaced
}

// namespaceOf is the namespace that rules and protection go by. A Namespace is its own.
func (p *policy) namespaceOf(object *kube.Object) string {
	if isNamespaces(p.resource) {
		return object.Name
	}
	return object.Namespace
}

// judge returns the verdict of each rule that may turn out to be the first to match; choose picks
// among them. That way a relabelled namespace needs no second look at its objects.
func (p *policy) judge(rules []*compiledRule, object *kube.Object, now time.Time) []verdict {
	if p.protected.Match(p.namespaceOf(object)) {
		return nil
	}
	var choices []verdict
	for _, r := range rules {
		if v, mismatch := p.apply(r, object, now); mismatch == "" {
			if choices = append(choices, v); !p.conditional(r) && !r.Unused {
				break
			}
		}
	}
	return choices
}

// choose picks the verdict that holds in a namespace with these labels.
func (p *policy) choose(choices []verdict, labels map[string]string, known bool) verdict {
	for _, v := range choices {
		switch {
		case !known && (p.narrows || p.conditional(v.rule)):
			return verdict{rule: v.rule, state: undecided}
		case !p.conditional(v.rule) || v.rule.NamespaceSelector.Selects(labels):
			return v
		}
	}
	return verdict{}
}

// apply returns one rule's verdict, or why the rule does not match.
func (p *policy) apply(r *compiledRule, object *kube.Object, now time.Time) (v verdict, mismatch string) {
	if mismatch := p.mismatch(r, object); mismatch != "" {
		return v, mismatch
	}
	holds, trouble := r.when(object)
	if trouble == nil && !holds {
		return v, "its `when` is false"
	}
	// Even with no TTL of its own, a rule that cannot tell whether it matches keeps the object from later ones.
	blocks := trouble != nil && r != p.rules[len(p.rules)-1]
	outcome, since, err := r.clock(object)
	if r.Outcome != "" && outcome != "" && outcome != kinds.Outcome(r.Outcome) {
		return v, "it has " + string(outcome)
	}
	if trouble == nil {
		trouble = err
	}

	v.rule = r
	if trouble == nil {
		if !since.IsZero() {
			v.since = ceil(since)
		}
		r.rank(&v, object)
	}
	life, err := p.lifetime(r, object, now)
	switch {
	case object.Kept():
		v.state = kept
	case err != nil:
		v.state, v.problem = invalid, new(err.Error())
	case len(life.values) == 0 && !blocks:
		v.state = untimed
	case trouble != nil:
		v.state, v.problem = invalid, new(trouble.Error())
	case since.IsZero():
		v.state = unfinished
	default:
		life.settle(&v, since)
		if v.state == scheduled && object.Terminating {
			v.state = terminating
		}
	}
	return v, ""
}

// mismatch applies the selectors that need nothing but the object's metadata.
func (p *policy) mismatch(r *compiledRule, object *kube.Object) string {
	namespace := p.namespaceOf(object)
	switch {
	case r.Namespaces != nil && !r.Namespaces.Match(namespace):
		return "its namespace is not in `namespaces`"
	case r.ExcludeNamespaces.Match(namespace):
		return "its namespace is in `excludeNamespaces`"
	case isNamespaces(p.resource) && !r.NamespaceSelector.Selects(object.Labels):
		return namespaceMismatch
	case !r.Selector.Selects(object.Labels):
		return "its labels do not match `selector`"
	case r.SkipControlled && object.Controller() != nil:
		return "it has a controller, and the rule skips those"
	}
	return cmp.Or(r.revisionMismatch(object), p.neverUnused(r, object))
}

const namespaceMismatch = "its namespace's labels do not match `namespaceSelector`"

func (r *compiledRule) when(object *kube.Object) (bool, error) {
	if r.When == nil {
		return true, nil
	}
	content, err := object.Content()
	if err != nil {
		return false, err
	}
	holds, err := r.When.Holds(content)
	if err != nil {
		return false, fmt.Errorf("when: %w", err)
	}
	return holds, nil
}
