package ttl

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// everything stands for the whole catalog where an apiVersion is expected.
const everything config.APIVersion = config.AnyKind

// offer is discovery's answer about one apiVersion, or about everything.
type offer struct {
	at     time.Time
	served []kube.Served
	// elsewhere is what only the endpoint's siblings serve.
	elsewhere []kube.Served
	// An error about everything may come with the part that could be read.
	err error
}

type offers map[config.APIVersion]offer

func (r *rule) asks() config.APIVersion {
	if r.wildcard() {
		return everything
	}
	return r.APIVersion
}

// questions are what discovery must answer: about each active rule, and those that may precede it.
func questions(rules []*rule) (asked []config.APIVersion) {
	for _, r := range rules {
		relevant := r.active || !r.wildcard() && slices.ContainsFunc(rules, func(other *rule) bool {
			return other.active && (other.wildcard() || other.APIVersion.Group() == r.APIVersion.Group())
		})
		if relevant && !slices.Contains(asked, r.asks()) {
			asked = append(asked, r.asks())
		}
	}
	return asked
}

func (o Options) ask(ctx context.Context, question config.APIVersion) offer {
	answer := offer{at: time.Now()}
	if question == everything {
		catalog, err := o.Endpoint.Discovery.Catalog(ctx)
		if answer.served, answer.err = catalog.Served, err; len(catalog.Stale) > 0 {
			answer.err = fmt.Errorf("the API group %s does not answer, so its kinds are left out; check `kubectl get apiservices`",
				strings.Join(catalog.Stale, ", "))
		}
		return answer
	}
	answer.served, answer.err = o.Endpoint.Discovery.Served(ctx, string(question))
	if o.Siblings != nil {
		for _, sibling := range o.Siblings() {
			served, _ := sibling.Discovery.Served(ctx, string(question)) // The sibling reports its own trouble.
			answer.elsewhere = append(answer.elsewhere, served...)
		}
	}
	return answer
}

// assignment says which rules apply to which kinds, and why a rule cannot work.
type assignment struct {
	policies map[schema.GroupResource]*policy
	problems map[*rule]error
}

// assign matches rules with what the cluster serves. A kind gets a policy only if every rule that
// might mean it can be applied: leaving one out would hand its objects to a later rule.
func assign(c *config.Config, rules []*rule, answers offers) assignment {
	a := assignment{policies: map[schema.GroupResource]*policy{}, problems: map[*rule]error{}}
	var kinds []kube.Served
	for _, r := range rules {
		answer, answered := answers[r.asks()]
		found, missing := kube.Find(answer.served, string(r.APIVersion), r.Kind)
		switch {
		case !answered:
			a.problems[r] = health.ErrStarting
		case answer.err != nil:
			a.problems[r] = answer.err
		case r.wildcard():
		case missing == nil:
			kinds = append(kinds, found)
		case !slices.ContainsFunc(answer.elsewhere, func(s kube.Served) bool { return s.Named(r.Kind) }):
			a.problems[r] = missing
		}
	}
	// Named kinds come first, so that the version that a rule names is the one that is read.
	seen := map[schema.GroupResource]bool{}
	for _, kind := range append(kinds, answers[everything].served...) {
		if !seen[stored(kind.Resource)] {
			seen[stored(kind.Resource)] = true
			a.add(c, rules, kind)
		}
	}
	return a
}

func (a assignment) add(c *config.Config, rules []*rule, kind kube.Served) {
	p := &policy{resource: kind.Resource, protected: c.ProtectedNamespaces, compat: c.Compat}
	var obstacle error
	for _, r := range rules {
		if !r.means(kind) {
			continue
		}
		p.rules = append(p.rules, r)
		if obstacle == nil && !r.wildcard() {
			obstacle = a.obstacle(r, kind)
		}
	}
	active := p.activeRules()
	if obstacle == nil && len(active) > 0 {
		a.policies[kind.GroupResource()] = p
	}
	for _, r := range active {
		if obstacle != nil && a.problems[r] == nil {
			a.problems[r] = obstacle
		}
	}
}

// obstacle says why a rule that names the kind cannot be applied to it.
func (a assignment) obstacle(r *rule, kind kube.Served) error {
	switch {
	case a.problems[r] != nil:
		return fmt.Errorf("rule %s also covers %s: %w", r.Name, kind, a.problems[r])
	case string(r.APIVersion) != kind.APIVersion():
		return fmt.Errorf("rule %s reads %s as %s, and another as %s; use one version for a kind", r.Name, kind.Name, r.APIVersion, kind.APIVersion())
	case !deletable(kind):
		return fmt.Errorf("%s cannot be listed, watched and deleted; remove rule %s", kind, r.Name)
	case !kind.Namespaced && !isNamespaces(kind.Resource) && (r.scoped() || r.ExcludeNamespaces != nil):
		return fmt.Errorf("%s have no namespace; remove namespaces, excludeNamespaces and namespaceSelector from rule %s", kind, r.Name)
	}
	return nil
}

// means reports whether the rule is about the kind, in whichever version.
func (r *rule) means(kind kube.Served) bool {
	if r.wildcard() {
		return r.covers(kind)
	}
	named := kube.Resource{Group: r.APIVersion.Group(), Name: kind.Name}
	return kind.Named(r.Kind) && stored(named) == stored(kind.Resource)
}
