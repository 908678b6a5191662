package config

import (
	"strings"

	"github.com/tidemark/tidemark/internal/config/shadow"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// adviseOnTTL finds the rules that are valid, but likely to delete more or sooner than was meant.
func adviseOnTTL(rules []TTLRule) {
	earlier, earlierUnfinished := shadow.Rules{}, shadow.Rules{}
	for i := range rules {
		r := &rules[i]
		if first := earlier.Add(r.match(r.Outcome), i); first < i {
			r.adviseOnOrder(&rules[first])
		} else if first := earlierUnfinished.Add(r.match(""), i); first < i && r.Preset == nil {
			r.at.warn("", "rule %s never sees a %s that has not finished, because %s comes first and holds those until they do; swap the two",
				r.Name, rules[first].Kind, rules[first].Name)
		}
		if r.After != nil {
			r.adviseOnAge()
		}
		if r.After != nil && r.When == nil && !r.MatchAll {
			r.adviseOnBreadth()
		}
		r.MatchAll = false // It decides nothing, so it must change no digest.
	}
}

// adviseOnOrder is for a rule all of whose objects an earlier one takes.
func (r *TTLRule) adviseOnOrder(first *TTLRule) {
	report := r.at.warn
	if r.After != nil && first.After != nil && *first.After < *r.After {
		report = r.at.risk
	}
	report("", "rule %s never applies, because %s comes first and matches all its objects; put the narrower rule first", r.Name, first.Name)
}

func (r *TTLRule) byAge() bool { return r.Preset == nil && !r.at.has("since") && !r.Unused }

// adviseOnAge is for a rule that deletes by age alone what is likely to be in use.
func (r *TTLRule) adviseOnAge() {
	if !r.byAge() {
		return
	}
	for _, name := range kinds.PresetNames() {
		// A Pod is often meant to go while it runs.
		if p := kinds.PresetNamed(name); name != "pod" && p.Revisions == nil && r.isFor(APIVersion(p.APIVersion).Group(), p.Kind) {
			r.at.risk("after", "it counts from creation, so a %s that still runs is deleted too; "+
				"use `preset: %s`, or write `since: creation`", p.Kind, name)
		}
	}
	if r.isFor("", "PersistentVolumeClaim") || r.isFor("", "pvc") {
		r.at.risk("after", "it counts from creation, so a claim that is in use is deleted too; add `unused: true`, or write `since: creation`")
	}
}

// adviseOnBreadth is for a rule that nothing has to opt in to.
func (r *TTLRule) adviseOnBreadth() {
	const onlyExcludes = "it only excludes, so it also matches every %s without that label; " +
		"require a label, as in env=preview, or write `matchAll: true`"
	cascades := kinds.Cascades(kube.Resource{Group: r.APIVersion.Group(), Name: r.Kind})
	switch {
	case r.Namespaces != nil || r.Selector.Requires() || r.NamespaceSelector.Requires():
	case cascades && r.Selector == nil && r.NamespaceSelector == nil:
		r.at.risk("after", "this deletes every %s, with all that depends on it; add a selector, or write `matchAll: true`", r.Kind)
	case (cascades || r.byAge()) && r.Selector != nil:
		r.at.risk("selector", onlyExcludes, r.Kind)
	case (cascades || r.byAge()) && r.NamespaceSelector != nil:
		r.at.risk("namespaceSelector", onlyExcludes, "namespace")
	}
}

// isFor reports whether the rule names this kind, as far as that shows without a cluster.
func (r *TTLRule) isFor(group, kind string) bool {
	return r.APIVersion.Group() == group && singular(r.Kind) == singular(kind)
}

func singular(kind string) string { return strings.TrimSuffix(strings.ToLower(kind), "s") }

// match has the rule's kind and tests. For objects that have not finished, a rule for any one outcome matches as one for all.
func (r *TTLRule) match(outcome Outcome) shadow.Match {
	return shadow.NewMatch(r.APIVersion.Group()+"/"+singular(r.Kind), outcome, r.presetTest(), r.Namespaces, r.NamespaceSelector,
		r.Selector, r.When, r.ExcludeNamespaces, r.ExcludeKinds, r.SkipControlled, r.Unused)
}
