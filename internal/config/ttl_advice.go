package config

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/preset"
)

// adviseOnTTL warns of the rules that are valid, but likely to delete more or sooner than was meant.
func adviseOnTTL(rules []TTLRule) {
	for i := range rules {
		r := &rules[i]
		if first := slices.IndexFunc(rules[:i], func(earlier TTLRule) bool { return earlier.shadows(r) }); first >= 0 {
			r.at.warn("", "rule %s never applies, because %s comes first and matches all its objects; put the narrower rule first", r.Name, rules[first].Name)
		}
		if r.After == nil || r.When != nil {
			continue
		}
		if r.isFor("", "Namespace") && r.Namespaces == nil && r.Selector == nil && r.NamespaceSelector == nil {
			r.at.warn("after", "this deletes every Namespace that is not protected or excluded, with all that is in it; add a selector, or namespaces")
		}
		for _, name := range preset.Names() {
			// A Pod is often meant to go while it runs.
			if p := preset.Named(name); name != "pod" && r.Preset == nil && !r.at.has("since") && r.isFor(APIVersion(p.APIVersion).Group(), p.Kind) {
				r.at.warn("after", "it counts from creation, so a %s that still runs is deleted too; use `preset: %s`, or write `since: creation`", p.Kind, name)
			}
		}
	}
}

// isFor reports whether the rule names this kind, as far as that shows without a cluster.
func (r *TTLRule) isFor(group, kind string) bool {
	singular := func(name string) string { return strings.TrimSuffix(strings.ToLower(name), "s") }
	return r.APIVersion.Group() == group && singular(r.Kind) == singular(kind)
}

// shadows reports whether the rule matches all that a later one does: it has no test that the later lacks.
func (r *TTLRule) shadows(later *TTLRule) bool {
	if !r.isFor(later.APIVersion.Group(), later.Kind) || r.SkipControlled && !later.SkipControlled || r.Outcome != "" && r.Outcome != later.Outcome {
		return false
	}
	return !slices.ContainsFunc([]string{"excludeKinds", "namespaces", "excludeNamespaces", "namespaceSelector", "selector", "when"}, func(key string) bool {
		own, tests := lookup(r.at.node, key)
		other, shared := lookup(later.at.node, key)
		return tests && (!shared || digest(own.value) != digest(other.value))
	})
}
