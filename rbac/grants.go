package rbac

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Grants are the verbs that are allowed on each target.
type Grants map[target]sets.Set[string]

// target is one object of a resource, or all of them if name is empty. A resource that begins with a slash is a URL.
type target struct{ group, resource, name string }

func (g Grants) add(resource schema.GroupResource, name string, verbs ...string) {
	t := target{resource.Group, resource.Resource, name}
	g[t] = sets.New(verbs...).Union(g[t])
}

// own allows keeping one object. RBAC cannot limit a create to a name.
func (g Grants) own(resource schema.GroupResource, name string) {
	g.add(resource, "", "create")
	g.add(resource, name, "get", "update")
}

func (g Grants) addRules(rules []rbacv1.PolicyRule) {
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				g.add(schema.GroupResource{Group: group, Resource: resource}, "", rule.Verbs...)
			}
		}
	}
}

type rule struct {
	APIGroups     []string `yaml:"apiGroups,flow,omitempty"`
	Resources     []string `yaml:"resources,flow,omitempty"`
	URLs          []string `yaml:"nonResourceURLs,flow,omitempty"`
	ResourceNames []string `yaml:"resourceNames,flow,omitempty"`
	Verbs         []string `yaml:"verbs,flow"`
}

// rules has one for each target, in a stable order, so that a change makes a small diff.
func (g Grants) rules() []rule {
	var rules []rule
	for _, t := range slices.SortedFunc(maps.Keys(g), func(a, b target) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.resource, b.resource), cmp.Compare(a.name, b.name))
	}) {
		r := rule{APIGroups: []string{t.group}, Resources: []string{t.resource}, Verbs: sets.List(g[t])}
		if strings.HasPrefix(t.resource, "/") {
			r = rule{URLs: r.Resources, Verbs: r.Verbs}
		}
		if t.name != "" {
			r.ResourceNames = []string{t.name}
		}
		rules = append(rules, r)
	}
	return rules
}
