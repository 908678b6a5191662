package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// unusedKinds are the kinds that can be unused, by each of kubectl's names in the singular.
var unusedKinds = map[string]kube.Resource{
	"persistentvolumeclaim": kinds.Claims, "pvc": kinds.Claims,
	"configmap": kinds.ConfigMaps, "cm": kinds.ConfigMaps,
	"secret": kinds.Secrets,
}

// RelatedKind is a kind on whose objects a rule's verdicts depend.
type RelatedKind struct{ APIVersion, Kind string }

// Related lists the kinds that a rule reads beside its own, for `unused` or since.activity.
func (r *TTLRule) Related() []RelatedKind {
	if !r.Unused {
		return r.Since.Activity
	}
	var related []RelatedKind
	for _, referrer := range kinds.Referrers(unusedKinds[singular(r.Kind)].Kind) {
		related = append(related, RelatedKind{referrer.APIVersion(), referrer.Kind})
	}
	return related
}

// builtInActivity are the kinds that since.activity knows by name alone. The chart has the same list.
var builtInActivity = []RelatedKind{
	{"apps/v1", "ReplicaSet"}, {"apps/v1", "ControllerRevision"}, {"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"apps/v1", "DaemonSet"},
	{"batch/v1", "Job"}, {"batch/v1", "CronJob"}, {"networking.k8s.io/v1", "Ingress"},
	{"v1", "Pod"}, {"v1", "ConfigMap"}, {"v1", "Secret"}, {"v1", "Service"}, {"v1", "PersistentVolumeClaim"},
}

var kindVersionGroup = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9]*)\.(v\d+(?:(?:alpha|beta)\d+)?)\.([a-z0-9][a-z0-9.-]*)$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *RelatedKind) UnmarshalText(text []byte) error {
	if parts := kindVersionGroup.FindStringSubmatch(string(text)); parts != nil {
		*k = RelatedKind{parts[3] + "/" + parts[2], parts[1]}
		return nil
	}
	var names []string
	for _, known := range builtInActivity {
		if names = append(names, known.Kind); strings.EqualFold(known.Kind, string(text)) {
			*k = known
			return nil
		}
	}
	return errors.New("write one of " + strings.Join(names, ", ") + "; or KIND.VERSION.GROUP, as in Rollout.v1alpha1.argoproj.io")
}

// String is the kind as since.activity takes it.
func (k RelatedKind) String() string {
	if group, version, grouped := strings.Cut(k.APIVersion, "/"); grouped && !slices.Contains(builtInActivity, k) {
		return k.Kind + "." + version + "." + group
	}
	return k.Kind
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
		case kind == kinds.Secrets && !r.Selector.requires():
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
