package config

import (
	"fmt"
	"reflect"
	"unique"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// adviseOnTTL finds the rules that are valid, but likely to delete more or sooner than was meant.
func adviseOnTTL(rules []TTLRule) {
	earlier, earlierUnfinished := firstRules{}, firstRules{}
	for i := range rules {
		r := &rules[i]
		if first := earlier.add(r.match(r.Outcome), i); first < i {
			winner, report := &rules[first], r.at.warn
			if r.After != nil && winner.After != nil && *winner.After < *r.After {
				report = r.at.risk
			}
			report("", "rule %s never applies, because %s comes first and matches all its objects; put the narrower rule first", r.Name, winner.Name)
		} else if first := earlierUnfinished.add(r.match(""), i); first < i && r.Preset == nil {
			r.at.warn("", "rule %s never sees a %s that has not finished, because %s comes first and holds those until they do; swap the two",
				r.Name, rules[first].Kind, rules[first].Name)
		}
		if r.After != nil && r.byAge() {
			r.adviseOnAge()
		}
		if r.After != nil && r.When == nil && !r.MatchAll {
			r.adviseOnBreadth()
		}
		r.MatchAll = false // It decides nothing, so it must change no digest.
	}
}

func (r *TTLRule) byAge() bool { return r.Preset == nil && !r.at.has("since") && !r.Unused }

// adviseOnAge is for a rule that deletes by age alone what is likely to be in use.
func (r *TTLRule) adviseOnAge() {
	for _, name := range kinds.PresetNames() {
		if p := kinds.PresetNamed(name); p.Revisions == nil && r.isFor(APIVersion(p.APIVersion).Group(), p.Kind) {
			r.at.risk("after", "it counts from creation, so a %s that still runs is deleted too; "+
				"use `preset: %s`, or write `since: creation`", p.Kind, name)
		}
	}
	if r.isFor("", "PersistentVolumeClaim", "pvc") {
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

// match is a rule's kind and then its tests, each as interned text so that thousands of rules compare quickly.
type match [11]unique.Handle[string]

var noTest unique.Handle[string]

// match takes the outcome, since for objects that have not finished a rule for any one matches as a rule for all.
func (r *TTLRule) match(outcome Outcome) (m match) {
	revisions := ""
	if r.Preset != nil && r.Preset.Revisions != nil {
		revisions = r.Preset.Name
	}
	for i, test := range [len(m)]any{
		r.APIVersion.Group() + "/" + singular(r.Kind), outcome, revisions, r.Namespaces, r.NamespaceSelector,
		r.Selector, r.When, r.ExcludeNamespaces, r.ExcludeKinds, r.SkipControlled, r.Unused,
	} {
		if !reflect.ValueOf(test).IsZero() {
			m[i] = unique.Make(fmt.Sprint(test))
		}
	}
	return m
}

// firstRules has the index of the first rule with each match, so that not every pair of rules is compared.
type firstRules map[match]int

// add takes in the next rule, and returns the first that matches all that it does: one that has only tests that it has, or itself.
func (f firstRules) add(m match, index int) (first int) {
	if _, taken := f[m]; !taken {
		f[m] = index
	}
	first, wider := f[m], []match{m}
	for test := 1; test < len(m); test++ {
		if m[test] == noTest {
			continue
		}
		for _, without := range wider {
			without[test] = noTest
			wider = append(wider, without)
			if earlier, found := f[without]; found {
				first = min(first, earlier)
			}
		}
	}
	return first
}
