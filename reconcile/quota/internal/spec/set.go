package spec

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Set is an index of quotas that finds those of a namespace without looking at the others. It never changes.
type Set struct {
	all         []*Quota
	byNamespace map[string][]*Quota
	// byLabel files a global quota under a label that each namespace of its scope must have.
	byLabel map[label][]*Quota
	rest    []*Quota
	// kinds are those that are counted, and whether the labels of namespaces matter for each.
	kinds map[schema.GroupVersionKind]bool
}

type label struct{ key, value string }

func NewSet(quotas []*Quota) *Set {
	s := &Set{
		all: slices.SortedFunc(slices.Values(quotas), compare), byNamespace: map[string][]*Quota{}, byLabel: map[label][]*Quota{},
		kinds: map[schema.GroupVersionKind]bool{},
	}
	for _, q := range s.all {
		for _, meter := range q.Meters {
			s.kinds[meter.Kind] = s.kinds[meter.Kind] || q.SelectsNamespaces()
		}
		switch {
		case len(q.Meters) == 0:
		case !q.Global():
			s.byNamespace[q.Namespace] = append(s.byNamespace[q.Namespace], q)
		case len(q.NamespaceSelectors) == 1 && len(q.NamespaceSelectors[0].MatchLabels) > 0:
			required := q.NamespaceSelectors[0].MatchLabels
			key := slices.Min(slices.Collect(maps.Keys(required)))
			s.byLabel[label{key, required[key]}] = append(s.byLabel[label{key, required[key]}], q)
		default:
			s.rest = append(s.rest, q)
		}
	}
	return s
}

func compare(a, b *Quota) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// All returns every quota, valid or not, by namespace and name.
func (s *Set) All() []*Quota { return s.all }

func (s *Set) Kinds() iter.Seq[schema.GroupVersionKind] { return maps.Keys(s.kinds) }

// SelectsNamespaces reports whether the labels of a namespace can decide which quotas count a kind there.
func (s *Set) SelectsNamespaces(kind schema.GroupVersionKind) bool { return s.kinds[kind] }

// Covering passes over the valid quotas whose scope has a namespace, in no order.
func (s *Set) Covering(namespace string, namespaceLabels map[string]string) iter.Seq[*Quota] {
	return func(yield func(*Quota) bool) {
		consider := func(quotas []*Quota) bool {
			return !slices.ContainsFunc(quotas, func(q *Quota) bool { return q.Selects(namespaceLabels) && !yield(q) })
		}
		if !consider(s.byNamespace[namespace]) || !consider(s.rest) {
			return
		}
		for key, value := range namespaceLabels {
			if !consider(s.byLabel[label{key, value}]) {
				return
			}
		}
	}
}

// Counting returns those quotas of a namespace that count a kind in the workspace at a path, by namespace and name.
func (s *Set) Counting(kind schema.GroupVersionKind, workspacePath, namespace string, namespaceLabels map[string]string) []*Quota {
	var found []*Quota
	for q := range s.Covering(namespace, namespaceLabels) {
		if q.Meter(kind) != nil && q.CoversWorkspace(workspacePath) {
			found = append(found, q)
		}
	}
	slices.SortFunc(found, compare)
	return found
}
