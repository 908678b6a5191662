package policy

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/suggest"
)

// Assignment says which rules apply to which kinds, and why a rule cannot work.
type Assignment struct {
	Policies map[schema.GroupResource]*Policy
	Problems map[*Rule]error
}

// Assign matches rules with what the cluster serves. A kind gets a policy only if every rule that
// might mean it can be applied: leaving one out would hand its objects to a later rule.
func Assign(c *config.Config, rules []*Rule, answers Answers) Assignment {
	a := Assignment{Policies: map[schema.GroupResource]*Policy{}, Problems: map[*Rule]error{}}
	var named []kube.Served
	for _, r := range rules {
		answer, answered := answers[r.GroupVersion()]
		found, missing := kube.Find(answer.Served, string(r.APIVersion), r.Kind)
		switch {
		case !answered:
			a.Problems[r] = kube.ErrStarting
		case answer.Err != nil:
			a.Problems[r] = answer.Err
		case r.Wildcard():
		case missing == nil:
			named = append(named, found)
		case !slices.ContainsFunc(answer.Elsewhere, func(s kube.Served) bool { return s.Named(r.Kind) }):
			a.Problems[r] = missing
		}
	}
	// Named kinds come first, so that the version that a rule names is the one that is read.
	seen := map[schema.GroupResource]bool{}
	for _, kind := range append(named, answers[Everything].Served...) {
		if !seen[kinds.Stored(kind.Resource)] {
			seen[kinds.Stored(kind.Resource)] = true
			a.add(c, rules, kind)
		}
	}
	return a
}

func (a Assignment) add(c *config.Config, rules []*Rule, kind kube.Served) {
	var meant []*Rule
	var obstacle error
	for _, r := range rules {
		if !r.Means(kind) {
			continue
		}
		meant = append(meant, r)
		if obstacle == nil && !r.Wildcard() {
			obstacle = a.obstacle(r, kind)
		}
	}
	p := New(c, kind.Resource, meant)
	active := p.ActiveRules()
	if obstacle == nil && len(active) > 0 {
		a.Policies[kind.GroupResource()] = p
	}
	for _, r := range active {
		if obstacle != nil && a.Problems[r] == nil {
			a.Problems[r] = obstacle
		}
	}
}

// obstacle says why a rule that names the kind cannot be applied to it.
func (a Assignment) obstacle(r *Rule, kind kube.Served) error {
	switch {
	case a.Problems[r] != nil:
		return fmt.Errorf("rule %s also covers %s: %w", r.Name, kind, a.Problems[r])
	case string(r.APIVersion) != kind.APIVersion():
		return fmt.Errorf("rule %s reads %s as %s, and another as %s; use one version for a kind", r.Name, kind.Name, r.APIVersion, kind.APIVersion())
	case !deletable(kind):
		return fmt.Errorf("%s cannot be listed, watched and deleted; remove rule %s", kind, r.Name)
	case !kind.Namespaced && r.Delegate != nil:
		return fmt.Errorf("%s have no namespace, so no ExpiryRule can apply to them; remove delegate from rule %s", kind, r.Name)
	case !kind.Namespaced && !kinds.IsNamespaces(kind.Resource) && (r.Scoped() || r.ExcludeNamespaces != nil):
		return fmt.Errorf("%s have no namespace; remove namespaces, excludeNamespaces and namespaceSelector from rule %s", kind, r.Name)
	}
	return nil
}

// Means reports whether the rule is about the kind, in whichever version.
func (r *Rule) Means(kind kube.Served) bool {
	if r.Wildcard() {
		return r.covers(kind)
	}
	named := kube.Resource{Group: r.APIVersion.Group(), Name: kind.Name}
	return kind.Named(r.Kind) && kinds.Stored(named) == kinds.Stored(kind.Resource)
}

const ownGroup = "tidemark.dev"

func deletable(kind kube.Served) bool {
	return slices.Contains(kind.Verbs, "list") && slices.Contains(kind.Verbs, "watch") && slices.Contains(kind.Verbs, "delete")
}

// covers reports whether a rule for every kind includes this one.
func (r *Rule) covers(kind kube.Served) bool {
	if !deletable(kind) || kind.Group == ownGroup || kinds.Cascades(kind.Resource) || r.Scoped() && !kind.Namespaced {
		return false
	}
	return !slices.ContainsFunc(r.ExcludeKinds, func(excluded string) bool { return names(excluded, kind) })
}

// apiVersion is the version in kubectl's KIND.VERSION.GROUP. An exclusion holds in every version.
var apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)

// names reports whether an item of excludeKinds means the kind.
func names(excluded string, kind kube.Served) bool {
	name, group, qualified := strings.Cut(strings.ToLower(excluded), ".")
	inGroup := func(group string) bool {
		return kinds.Stored(kube.Resource{Group: group, Name: kind.Name}) == kinds.Stored(kind.Resource)
	}
	return kind.Named(name) && (!qualified || inGroup(group) || inGroup(apiVersion.ReplaceAllString(group, "")))
}

// WarnOfIdleExclusions logs each item of excludeKinds that names nothing. Its CRD may be yet to
// come, but if it is misspelt, the kind that it was to spare is covered.
func WarnOfIdleExclusions(log *slog.Logger, rules []*Rule, served []kube.Served) {
	var kinds []string
	for _, kind := range served {
		kinds = append(kinds, kind.Kind)
	}
	for _, r := range rules {
		for _, excluded := range r.ExcludeKinds {
			if served == nil || !r.Active || slices.ContainsFunc(served, func(kind kube.Served) bool { return names(excluded, kind) }) {
				continue
			}
			name, _, _ := strings.Cut(excluded, ".")
			log.Warn("An item of excludeKinds names no kind of this cluster; "+suggest.Kind(name, kinds), "rule", r.Name, "item", excluded)
		}
	}
}

// Optional reports whether only rules for every kind want the policy's kind, so that it may be skipped.
func (p *Policy) Optional() bool {
	return !slices.ContainsFunc(p.Rules, func(r *Rule) bool { return r.Active && !r.Wildcard() })
}

// Everything stands for the whole catalog where an apiVersion is expected.
const Everything config.APIVersion = config.AnyKind

// Answer is discovery's answer about one apiVersion, or about everything.
type Answer struct {
	GroupVersion config.APIVersion
	At           time.Time
	Served       []kube.Served
	// Elsewhere is what only the cluster's siblings serve.
	Elsewhere []kube.Served
	// Stale are the API groups that a catalog may lack.
	Stale []string
	// An error about everything may come with the part that could be read.
	Err error
}

type Answers map[config.APIVersion]Answer

func (r *Rule) GroupVersion() config.APIVersion {
	if r.Wildcard() {
		return Everything
	}
	return r.APIVersion
}

// GroupVersions are what discovery must answer: about each active rule, and those that may precede it.
func GroupVersions(rules []*Rule) (asked []config.APIVersion) {
	for _, r := range rules {
		relevant := r.Active || !r.Wildcard() && slices.ContainsFunc(rules, func(other *Rule) bool {
			return other.Active && (other.Wildcard() || other.APIVersion.Group() == r.APIVersion.Group())
		})
		if relevant && !slices.Contains(asked, r.GroupVersion()) {
			asked = append(asked, r.GroupVersion())
		}
	}
	return asked
}
