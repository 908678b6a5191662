package preview

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// statistics counts for a plan what each rule matches, and finds the names in rules that nothing has.
// Without it a misspelt rule looks like one with nothing to do.
type statistics struct {
	*plan.Statistics
	// namespaces are those that were seen to exist, and labels the keys that were seen on the kind that is being read.
	namespaces, labels sets.Set[string]
}

func (c statistics) add(p *policy.Policy, object *kube.Object, v policy.Decision) {
	c.namespaces.Insert(p.NamespaceOf(object))
	for key := range object.Labels {
		c.labels.Insert(key)
	}
	switch {
	case v.Rule == nil || !v.Rule.Active:
	case v.State != policy.Undecided:
		c.Count(v.Rule.Name, v.State == policy.Unfinished && !object.Terminating)
		c.lookUpClock(v.Rule.Admin(), object, v.Since != 0)
	case v.Problem == nil: // Otherwise the plan says which related kind it could not read.
		c.Warn("rule %s keeps what is in namespace %s, whose labels are not known", v.Rule.Name, object.Namespace)
	}
}

func (c statistics) lookUpClock(r *policy.Rule, object *kube.Object, started bool) {
	named := func(noun, name string) plan.Reference { return plan.Reference{Rule: r.Name, Noun: noun, Name: name} }
	for _, path := range []*config.Path{r.AfterField, r.Since.Field} {
		if path != nil {
			c.LookUp(named("field", path.String()), plan.Missing, func() []string { return fieldsLike(path, object) })
		}
	}
	if key := r.Since.Annotation; key != "" {
		c.LookUp(named("annotation", string(key)), plan.Missing, func() []string { return slices.Collect(maps.Keys(object.Annotations)) })
	}
	if key := r.Since.Label; key != "" {
		c.LookUp(named("label", string(key)), plan.Missing, func() []string { return slices.Collect(maps.Keys(object.Labels)) })
	}
	absent := plan.Missing
	if started {
		absent = plan.Excused // Of [Complete, Failed] one is often absent, and rightly.
	}
	for _, wanted := range r.Since.Conditions {
		c.LookUp(named("condition", wanted.Type), absent, func() (names []string) {
			conditions, _ := policy.ConditionsOf(object) // Its decision already says so if they cannot be read.
			for _, condition := range conditions {
				// Another of the rule's own conditions is no misspelling of this one.
				other := func(own config.StatusCondition) bool { return own.Type == condition.Type && own.Type != wanted.Type }
				if !slices.ContainsFunc(r.Since.Conditions, other) {
					names = append(names, condition.Type)
				}
			}
			return names
		})
	}
}

// fieldsLike returns a path if an object has it, and otherwise all that it has.
func fieldsLike(path *config.Path, object *kube.Object) []string {
	if values, _ := policy.ValuesAt(object, path); len(values) > 0 {
		return []string{path.String()}
	}
	content, _ := object.Content()
	return fieldPaths("", content)
}

// fieldPaths returns the JSONPath of each string and whole number in value.
func fieldPaths(path string, value any) (paths []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			paths = append(paths, fieldPaths(path+"."+strings.ReplaceAll(key, ".", `\.`), inner)...)
		}
	case []any:
		for _, inner := range value {
			paths = append(paths, fieldPaths(path+"[*]", inner)...)
		}
	case string, int64:
		paths = []string{path}
	}
	return paths
}

// lookUpSelectors ends the reading of a kind. A key that no object has may just be yet to come.
func (c statistics) lookUpSelectors(p *policy.Policy) {
	for _, r := range p.ActiveRules() {
		for _, key := range policy.WithKeys(nil, r.Selector) {
			c.LookUp(plan.Reference{Rule: r.Name, Noun: "label", Name: key}, plan.Excused, c.labels.UnsortedList)
		}
	}
	clear(c.labels)
}

// lookUpNamespaces lists them only if no object has shown that one which a rule names exists. The rules do not need that right.
func (c statistics) lookUpNamespaces(ctx context.Context, s *reading) {
	list := sync.OnceValue(func() error {
		return s.each(ctx, kube.Namespaces, kube.Query{}, func(o *kube.Object) { c.namespaces.Insert(o.Name) })
	})
	if s.namespace != "" {
		// The lists of one that does not exist are just empty.
		if !c.namespaces.Has(s.namespace) && s.Cluster.Name == "" && list() == nil && !c.namespaces.Has(s.namespace) {
			c.Warn("there is no namespace %s", s.namespace)
		}
		return
	}
	for _, r := range s.rules {
		for _, glob := range slices.Concat(r.Namespaces, r.ExcludeNamespaces) {
			// A glob is for namespaces that come and go.
			if name := string(glob); r.Active && glob.Literal() && (c.namespaces.Has(name) || list() == nil) {
				c.LookUp(plan.Reference{Rule: r.Name, Noun: "namespace", Name: name}, plan.Missing, c.namespaces.UnsortedList)
			}
		}
	}
}
