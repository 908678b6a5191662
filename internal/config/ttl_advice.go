package config

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"unique"

	"github.com/tidemark/tidemark/internal/kinds"
)

// adviseOnTTL warns of the rules that are valid, but likely to delete more or sooner than was meant.
func adviseOnTTL(rules []TTLRule) {
	earlier, earlierUnfinished := firstRules{}, firstRules{}
	for i := range rules {
		r := &rules[i]
		m := r.match()
		if first := earlier.covering(m); first < i {
			r.at.warn("", "rule %s never applies, because %s comes first and matches all its objects; put the narrower rule first", r.Name, rules[first].Name)
		} else if first := earlierUnfinished.covering(m.unfinished()); first < i && r.Preset == nil {
			r.at.warn("", "rule %s never sees a %s that has not finished, because %s comes first and holds those until they do; swap the two",
				r.Name, rules[first].Kind, rules[first].Name)
		}
		earlier.add(m, i)
		earlierUnfinished.add(m.unfinished(), i)
		if r.After == nil || r.When != nil {
			continue
		}
		r.adviseOnBreadth()
		for _, name := range kinds.PresetNames() {
			// A Pod is often meant to go while it runs.
			if p := kinds.PresetNamed(name); name != "pod" && p.Revisions == nil && r.Preset == nil && !r.at.has("since") && r.isFor(APIVersion(p.APIVersion).Group(), p.Kind) {
				r.at.warn("after", "it counts from creation, so a %s that still runs is deleted too; use `preset: %s`, or write `since: creation`", p.Kind, name)
			}
		}
	}
}

// adviseOnBreadth warns of a rule that deletes by age alone what is likely to be in use.
func (r *TTLRule) adviseOnBreadth() {
	namespaces, byAge := r.isFor("", "Namespace"), r.Preset == nil && !r.at.has("since") && !r.Unused
	switch {
	case r.Namespaces != nil || r.Selector.requires() || r.NamespaceSelector.requires():
	case namespaces && r.Selector == nil && r.NamespaceSelector == nil:
		r.at.warn("after", "this deletes every Namespace that is not protected or excluded, with all that is in it; add a selector, or namespaces")
	case (namespaces || byAge) && r.Selector != nil:
		r.at.warn("selector", "it only excludes, so it also matches every %s without that label; require a label, as in env=preview", r.Kind)
	case (namespaces || byAge) && r.NamespaceSelector != nil:
		r.at.warn("namespaceSelector", "it only excludes, so it also matches every namespace without that label; require a label, as in env=preview")
	}
	if byAge && (r.isFor("", "PersistentVolumeClaim") || r.isFor("", "pvc")) {
		r.at.warn("after", "it counts from creation, so a claim that is in use is deleted too; add `unused: true`, or write `since: creation`")
	}
}

// requires reports whether there is a selector, and it rejects an object without labels.
func (s *Selector) requires() bool { return !s.Selects(nil) }

// isFor reports whether the rule names this kind, as far as that shows without a cluster.
func (r *TTLRule) isFor(group, kind string) bool {
	return r.APIVersion.Group() == group && singular(r.Kind) == singular(kind)
}

func singular(kind string) string { return strings.TrimSuffix(strings.ToLower(kind), "s") }

// match is a rule's kind and then its tests, each as interned text so that thousands of rules compare quickly.
type match [11]unique.Handle[string]

// outcomeTest is where a match has its outcome.
const outcomeTest = 1

var noTest unique.Handle[string]

func (r *TTLRule) match() match {
	m := match{unique.Make(r.APIVersion.Group() + "/" + singular(r.Kind))}
	for i, test := range []any{r.Outcome, r.presetTest(), r.Namespaces, r.NamespaceSelector, r.Selector, r.When, r.ExcludeNamespaces, r.ExcludeKinds, r.SkipControlled, r.Unused} {
		if !reflect.ValueOf(test).IsZero() {
			m[i+1] = unique.Make(fmt.Sprint(test))
		}
	}
	return m
}

// unfinished is the match for objects that have not finished, which a rule for any one outcome holds.
func (m match) unfinished() match {
	m[outcomeTest] = noTest
	return m
}

// firstRules has the index of the first rule with each match.
type firstRules map[match]int

func (f firstRules) add(m match, index int) {
	if _, taken := f[m]; !taken {
		f[m] = index
	}
}

// covering returns the first rule that matches all that m does, or math.MaxInt. Such a rule has only tests that m has.
func (f firstRules) covering(m match) int {
	wider := []match{m}
	for test := 1; test < len(m); test++ {
		if m[test] == noTest {
			continue
		}
		for _, without := range wider {
			without[test] = noTest
			wider = append(wider, without)
		}
	}
	first := math.MaxInt
	for _, one := range wider {
		if index, found := f[one]; found {
			first = min(first, index)
		}
	}
	return first
}
