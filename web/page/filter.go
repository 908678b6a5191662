package page

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// maxFilter bounds the text of a filter.
const maxFilter = 300

// filter narrows the page to a namespace, a team or some text. The zero value leaves everything.
type filter struct {
	text string
	// label is set if the text is KEY=VALUE.
	label, value string
	// names is true if a part of an object's name may match. Otherwise only all of it does, so that none can be guessed.
	names bool
}

func newFilter(s Input) filter {
	f := filter{text: s.Filter, names: s.ShowNames}
	if label, value, found := strings.Cut(s.Filter, "="); found {
		f.label, f.value = label, value
	}
	return f
}

// has reports whether any of some texts that the page shows has the filter's in it.
func (f filter) has(texts ...string) bool {
	return f.text == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, f.text) })
}

func (f filter) object(id state.ID, kind string, key kube.Key, namespaceLabels map[string]string) bool {
	if f.label != "" {
		value, labelled := namespaceLabels[f.label]
		return labelled && value == f.value
	}
	if f.has(id.Cluster, id.Rule, kind) || f.names && f.has(key.Namespace, key.Name) {
		return true
	}
	namespace, name, both := strings.Cut(f.text, "/")
	return f.text == key.Namespace || f.text == key.Name || both && namespace == key.Namespace && name == key.Name
}

// narrow leaves what the filter matches, and the rules that have such objects, which narrowRules knows once they have been visited.
// Faults of the whole process concern everyone.
func (f filter) narrow(s Input) (_ Input, narrowRules func(*Input)) {
	all, rules, namespaces := s.Upcoming, map[state.ID]bool{}, map[string]bool{}
	s.Upcoming = func(visit func(ttl.Expiry)) {
		all(func(e ttl.Expiry) {
			if f.object(e.ID, e.Kind, e.Key, e.NamespaceLabels) {
				rules[e.ID], namespaces[e.Key.Namespace] = true, true
				visit(e)
			}
		})
	}
	s.Recent = only(s.Recent, func(d ttl.Deleted) bool {
		return f.object(state.ID{Cluster: d.Cluster, Rule: d.Rule}, d.Kind, d.Key, d.NamespaceLabels)
	})
	s.Sweeps = only(s.Sweeps, func(w sweep.Status) bool { return f.has(w.Cluster, w.Rule, w.Kind) })
	s.Externals = only(s.Externals, func(x controller.Status) bool { return f.has(x.Cluster, x.Rule, x.Kind) })
	return s, func(s *Input) {
		s.TTL.Rules = only(s.TTL.Rules, func(r ttl.RuleState) bool { return rules[r.ID] || f.has(r.Cluster, r.Rule) })
		s.Quota = convert(s.Quota, func(snapshot quota.Snapshot) quota.Snapshot {
			snapshot.Quotas = only(snapshot.Quotas, func(q quota.Status) bool {
				ofTeam := f.label != "" && (q.Group == f.value || q.Namespace != "" && namespaces[q.Namespace])
				uses := slices.ContainsFunc(q.Namespaces, func(n v1alpha1.NamespaceUsage) bool { return n.Name == f.text })
				return ofTeam || uses || f.has(q.Cluster, q.Namespace, q.Name, q.Group)
			})
			return snapshot
		})
	}
}

func only[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}
