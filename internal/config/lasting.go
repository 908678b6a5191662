package config

import (
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// unusedKinds are the kinds that can be unused, by each of kubectl's names in the singular.
var unusedKinds = map[string]kube.Resource{
	"persistentvolumeclaim": kinds.Claims, "pvc": kinds.Claims,
	"configmap": kinds.ConfigMaps, "cm": kinds.ConfigMaps,
	"secret": kinds.Secrets,
}

// Related lists the kinds that a rule reads beside its own, for `unused` or since.activity.
func (r *TTLRule) Related() []RelatedKind {
	if !r.Unused {
		return r.Since.Activity
	}
	var related []RelatedKind
	for _, referrer := range kinds.Referrers(unusedKinds[singular(r.Kind)].Kind) {
		related = append(related, RelatedKind{APIVersion: referrer.APIVersion(), Kind: referrer.Kind})
	}
	return related
}

// checkLasting checks the keys that wait for a state to last.
func (r *TTLRule) checkLasting(v validator) {
	if r.Since.Activity != nil && !r.isFor("", "Namespace") && !r.isFor("", "ns") {
		v.fail("since", "activity is what happens within a Namespace, so it goes with that kind alone; use another clock")
	}
	if r.Unused {
		switch kind, can := unusedKinds[singular(r.Kind)]; {
		case !can || r.APIVersion != "v1":
			v.fail("unused", "only a PersistentVolumeClaim, a ConfigMap or a Secret can be unused; for another kind use `when` and `since: matched`")
		case r.Preset != nil:
			v.fail("unused", "the preset %s has its own clock; remove one of the two", r.Preset.Name)
		case v.has("since") && !r.Since.Matched:
			v.fail("since", "`unused` counts from when the object became unused; remove it")
		case kind == kinds.Secrets && !r.Selector.Requires():
			v.fail("unused", "programs read Secrets in ways that cannot be seen; add a selector that requires a label, as in generated=true")
		}
		r.Since.Matched = true
	}
	if r.When != nil && !r.When.MetadataOnly() && r.After != nil && r.Preset == nil && !r.Unused && !v.has("since") {
		v.risk("after", "it counts from creation, so an old object goes as soon as `when` holds for a moment; "+
			"write `since: matched` to count from then, or `since: creation`")
	}
}

// MatchDigest is equal for two rules whose tests of an object's changing state are the same.
func (r *TTLRule) MatchDigest() string {
	return Digest(&TTLRule{Selector: r.Selector, NamespaceSelector: r.NamespaceSelector, When: r.When, SkipControlled: r.SkipControlled, Unused: r.Unused})[:8]
}
