package ttl

import (
	"fmt"
	"slices"
	"time"
	"unique"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/preset"
)

// rule is a config's rule for as long as that config is in force.
type rule struct {
	*config.TTLRule
	// active is false for a rule that another process runs. It still holds the objects that it
	// matches, or a later rule would delete them by the wrong deadline.
	active bool
	// rehearsal is true if the rule or the process is in dry run.
	rehearsal bool
	brake     brake
}

func newRules(c *config.Config, runs func(*config.Rule) bool, dryRun bool) []*rule {
	rules := make([]*rule, len(c.TTL))
	for i := range c.TTL {
		r := &c.TTL[i]
		rules[i] = &rule{TTLRule: r, active: runs(&r.Rule), rehearsal: dryRun || r.DryRun}
	}
	return rules
}

func (r *rule) wildcard() bool { return r.Kind == config.AnyKind }

// scoped reports whether the rule selects by namespace.
func (r *rule) scoped() bool { return r.Namespaces != nil || r.NamespaceSelector != nil }

func (r *rule) needsContent() bool {
	since := r.Since
	return r.Preset != nil || since.Conditions != nil ||
		since.Field != nil && !since.Field.MetadataOnly() || since.CEL != nil && !since.CEL.MetadataOnly() ||
		r.When != nil && !r.When.MetadataOnly() || r.AfterField != nil && !r.AfterField.MetadataOnly()
}

// policy is the rules that apply to one kind, in order.
type policy struct {
	resource  kube.Resource
	rules     []*rule
	protected config.Globs
	compat    []config.Tool
}

func (p *policy) equal(other *policy) bool {
	return p.resource == other.resource && slices.Equal(p.rules, other.rules)
}

func (p *policy) activeRules() []*rule {
	return slices.DeleteFunc(slices.Clone(p.rules), func(r *rule) bool { return !r.active })
}

func (p *policy) needsContent() bool { return slices.ContainsFunc(p.rules, (*rule).needsContent) }

// ranks reports whether an object's fate can depend on another of its kind.
func (p *policy) ranks() bool {
	return slices.ContainsFunc(p.rules, func(r *rule) bool { return r.KeepLast != nil })
}

func (p *policy) needsNamespaces() bool { return slices.ContainsFunc(p.rules, p.conditional) }

// conditional reports whether the rule's match depends on another object: the Namespace.
func (p *policy) conditional(r *rule) bool {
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
func (p *policy) judge(object *kube.Object, now time.Time) []verdict {
	if p.protected.Match(p.namespaceOf(object)) {
		return nil
	}
	var choices []verdict
	for _, r := range p.rules {
		if v, mismatch := p.apply(r, object, now); mismatch == "" {
			if choices = append(choices, v); !p.conditional(r) {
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
		case !p.conditional(v.rule):
			return v
		case !known:
			return verdict{rule: v.rule, state: undecided}
		case v.rule.NamespaceSelector.Selects(labels):
			return v
		}
	}
	return verdict{}
}

// apply returns one rule's verdict, or why the rule does not match.
func (p *policy) apply(r *rule, object *kube.Object, now time.Time) (v verdict, mismatch string) {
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
	if r.Outcome != "" && outcome != "" && outcome != preset.Outcome(r.Outcome) {
		return v, "it has " + string(outcome)
	}
	if trouble == nil {
		trouble = err
	}

	v.rule = r
	if trouble == nil && !since.IsZero() {
		v.since = ceil(since)
		if r.KeepLast != nil && !object.Terminating {
			v.group = unique.Make(groupOf(r.KeepLast.GroupBy, object))
		}
	}
	life, err := p.lifetime(r, object, now)
	switch {
	case object.Kept():
		v.state = kept
	case err != nil:
		v.state, v.problem = invalid, new(err.Error())
	case len(life.terms) == 0 && !blocks:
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
func (p *policy) mismatch(r *rule, object *kube.Object) string {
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
	return ""
}

const namespaceMismatch = "its namespace's labels do not match `namespaceSelector`"

func (r *rule) when(object *kube.Object) (bool, error) {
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
