package preview

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// maxNames bounds the names that are kept for one rule, to suggest from.
const maxNames = 2000

// statistics counts for a plan what each rule matches, and finds the names in rules that nothing has.
// Without it a misspelt rule looks like one with nothing to do.
type statistics struct {
	stats *plan.Statistics
	rules map[*policy.Rule]*ruleStatistics
	// namespaces are those that were seen to exist.
	namespaces sets.Set[string]
	// labels are the keys that were seen on each kind.
	labels map[*policy.Policy]sets.Set[string]
}

type ruleStatistics struct {
	plan.Count
	// started is true once an object has had what the rule's clock names.
	started bool
	// present is what the waiting objects have in its place.
	present sets.Set[string]
	// hasTTL is true once an object has had the rule's afterField, and fields is what the others have.
	hasTTL bool
	fields sets.Set[string]
}

func newStatistics(stats *plan.Statistics) *statistics {
	return &statistics{stats: stats, rules: map[*policy.Rule]*ruleStatistics{}, namespaces: sets.New[string](), labels: map[*policy.Policy]sets.Set[string]{}}
}

func (c *statistics) add(p *policy.Policy, object *kube.Object, v policy.Decision) {
	c.namespaces.Insert(p.NamespaceOf(object))
	if c.labels[p] == nil {
		c.labels[p] = sets.New[string]()
	}
	for key := range object.Labels {
		c.labels[p].Insert(key)
	}
	if v.Rule == nil || !v.Rule.Active {
		return
	}
	if v.State == policy.Undecided && v.Problem != nil {
		return // The plan says which related kind it could not read.
	}
	if v.State == policy.Undecided {
		c.stats.Warn("rule %s keeps what is in namespace %s, whose labels are not known", v.Rule.Name, object.Namespace)
		return
	}
	r := c.rules[v.Rule.Admin()]
	if r == nil {
		r = &ruleStatistics{present: sets.New[string](), fields: sets.New[string]()}
		c.rules[v.Rule.Admin()] = r
	}
	r.Matched++
	r.started = r.started || v.Since != 0
	if v.State == policy.Unfinished && !object.Terminating {
		r.Waiting++
	}
	if path := v.Rule.Admin().AfterField; path != nil && !r.hasTTL {
		values, _ := policy.ValuesAt(object, path)
		if r.hasTTL = len(values) > 0; !r.hasTTL && len(r.fields) < maxNames {
			content, _ := object.Content()
			r.fields.Insert(fieldPaths("", content)...)
		}
	}
	// Conditions are noted even after one has held, since each of several may be misspelt.
	if (!r.started || v.Rule.Since.Conditions != nil) && len(r.present) < maxNames {
		r.present.Insert(clockNames(v.Rule.Since, object)...)
	}
}

// clockNames returns an object's names of the sort that since gives.
func clockNames(since config.Since, object *kube.Object) (names []string) {
	switch {
	case since.Conditions != nil:
		var content struct {
			Status struct {
				Conditions []struct {
					Type string `json:"type"`
				} `json:"conditions"`
			} `json:"status"`
		}
		_ = object.Decode(&content) // Its decision already says so if it cannot be read.
		for _, condition := range content.Status.Conditions {
			names = append(names, condition.Type)
		}
	case since.Field != nil:
		content, _ := object.Content()
		names = fieldPaths("", content)
	case since.Annotation != "":
		names = slices.Collect(maps.Keys(object.Annotations))
	case since.Label != "":
		names = slices.Collect(maps.Keys(object.Labels))
	}
	return names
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

// report hands the counts, and what the clocks name, to the plan.
func (c *statistics) report() {
	c.reportSelectors()
	for rule, r := range c.rules {
		c.stats.Add(rule.Name, r.Count)
		if rule.AfterField != nil {
			c.stats.LookedUp(plan.Reference{Rule: rule.Name, Noun: "field", Name: rule.AfterField.String()}, r.hasTTL, sets.List(r.fields))
		}
		present := sets.List(r.present)
		lookUp := func(noun, name string, found bool) {
			c.stats.LookedUp(plan.Reference{Rule: rule.Name, Noun: noun, Name: name}, found || r.present.Has(name), present)
		}
		switch since := rule.Since; {
		case since.Field != nil:
			lookUp("field", since.Field.String(), r.started)
		case since.Annotation != "":
			lookUp("annotation", string(since.Annotation), r.started)
		case since.Label != "":
			lookUp("label", string(since.Label), r.started)
		}
		for _, condition := range rule.Since.Conditions {
			// Of [Complete, Failed] one is often absent, and rightly. It is named only if it is close to another.
			if !r.started || nearMiss(condition, rule.Since.Conditions, present) {
				lookUp("condition", condition.Type, false)
			}
		}
	}
}

// reportSelectors names a selector's key that no object has, if some have one like it. Without that it may just be yet to come.
func (c *statistics) reportSelectors() {
	for p, seen := range c.labels {
		present := sets.List(seen)
		for _, r := range p.ActiveRules() {
			if r.Selector == nil {
				continue
			}
			tests, _ := r.Selector.Requirements()
			for _, test := range tests {
				if key := test.Key(); seen.Has(key) || suggest.Nearest(key, present) != "" {
					c.stats.LookedUp(plan.Reference{Rule: r.Name, Noun: "label", Name: key}, seen.Has(key), present)
				}
			}
		}
	}
}

// reportNamespaces looks up the namespaces that rules name. It lists them only if no object has shown that one exists.
func (c *statistics) reportNamespaces(ctx context.Context, s *reading) {
	if s.namespace != "" {
		c.reportOwnNamespace(ctx, s)
		return
	}
	listed := false
	for _, r := range s.rules {
		for _, glob := range slices.Concat(r.Namespaces, r.ExcludeNamespaces) {
			if !r.Active || !glob.Literal() {
				continue // A glob is for namespaces that come and go.
			}
			if !c.namespaces.Has(string(glob)) && !listed {
				if s.list(ctx, kube.Namespaces, kube.Query{}, func(o *kube.Object) { c.namespaces.Insert(o.Name) }) != nil {
					return // The rules do not need this right.
				}
				listed = true
			}
			var present []string
			found := c.namespaces.Has(string(glob))
			if !found {
				present = sets.List(c.namespaces)
			}
			c.stats.LookedUp(plan.Reference{Rule: r.Name, Noun: "namespace", Name: string(glob)}, found, present)
		}
	}
}

// reportOwnNamespace warns if the one namespace of a plan does not exist, since its lists are just empty.
func (c *statistics) reportOwnNamespace(ctx context.Context, s *reading) {
	found := c.namespaces.Has(s.namespace)
	if !found && s.Cluster.Name == "" && s.readOwnNamespace(ctx, kube.Namespaces, func(*kube.Object) { found = true }) == nil && !found {
		c.stats.Warn("there is no namespace %s", s.namespace)
	}
}

// nearMiss reports whether a condition is close to one that objects have and the rule does not name.
func nearMiss(condition config.StatusCondition, named []config.StatusCondition, present []string) bool {
	unnamed := slices.DeleteFunc(slices.Clone(present), func(name string) bool {
		return slices.ContainsFunc(named, func(c config.StatusCondition) bool { return c.Type == name })
	})
	return suggest.Nearest(condition.Type, unnamed) != ""
}
