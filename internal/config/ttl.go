package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/brake"
)

// AnyKind is the kind of a rule that covers every kind.
const AnyKind = "*"

// TTLRule says which objects expire, and when. It is plain data: one that is made in code works like one from a file.
type TTLRule struct {
	Rule
	Preset       *Preset    `yaml:"preset"`
	Outcome      Outcome    `yaml:"outcome"`
	APIVersion   APIVersion `yaml:"apiVersion"`
	Kind         string     `yaml:"kind"`
	ExcludeKinds []string   `yaml:"excludeKinds"`

	Namespaces        Globs      `yaml:"namespaces"`
	ExcludeNamespaces Globs      `yaml:"excludeNamespaces"`
	NamespaceSelector *Selector  `yaml:"namespaceSelector"`
	Selector          *Selector  `yaml:"selector"`
	When              *Condition `yaml:"when"`
	SkipControlled    bool       `yaml:"skipControlled"`
	Unused            bool       `yaml:"unused"`
	// MatchAll only answers a check, and is false after it.
	MatchAll bool `yaml:"matchAll"`

	Since      Since     `yaml:"since"`
	After      *Duration `yaml:"after"`
	AfterField *Path     `yaml:"afterField"`
	MaxAfter   *Duration `yaml:"maxAfter"`
	Overrides  bool      `yaml:"overrides"`
	Delegate   *Delegate `yaml:"delegate"`
	Reclaim    *Reclaim  `yaml:"reclaim"`

	KeepLast        *KeepLast   `yaml:"keepLast"`
	NotifyBefore    Duration    `yaml:"notifyBefore"`
	Propagation     Propagation `yaml:"propagation"`
	MaxNewlyOverdue int         `yaml:"maxNewlyOverdue"`

	Window *Window `yaml:"window"`
	// KeepHolds is nil unless it is written; see HeldByKeep.
	KeepHolds *bool `yaml:"keepHolds"`
	// Archive is nil unless it is false; see Archived.
	Archive  *bool     `yaml:"archive"`
	Undo     *Duration `yaml:"undo"`
	Announce bool      `yaml:"announce"`
}

func (r *TTLRule) setDefaults() {
	r.Overrides, r.MaxNewlyOverdue = true, defaultMaxNewlyOverdue
	r.Propagation = Propagation(metav1.DeletePropagationBackground)
}

var kindName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

func (r *TTLRule) validate(v validator) {
	r.Rule.validate(v)
	r.Limits = brake.Limits{Objects: r.MaxNewlyOverdue}
	switch {
	case r.Preset != nil:
		r.applyPreset(v)
	case v.has("outcome"):
		v.fail("outcome", "needs a preset, which knows how the kind reports it; without one use since.conditions or when")
	case r.Kind == AnyKind:
		r.checkWildcard(v)
	case v.need("kind", "give apiVersion and kind, or a preset"):
		checkKind(v, r.Kind)
	}
	if r.Kind != AnyKind {
		v.forbid(`goes with kind "*"; remove it`, "excludeKinds")
	}
	if r.RunOn == OnNode {
		r.checkNodeRule(v)
	}
	if r.isFor("", "Namespace") {
		v.forbid("an ExpiryRule applies only to objects in its namespace, and not to the Namespace; remove it", "delegate")
		v.forbid("a quota counts what is in a Namespace, and never the Namespace; write a rule for those objects", "reclaim")
	}
	r.checkTimes(v)
	r.checkLasting(v)
}

// checkKind wants the apiVersion and kind keys of v to name one kind.
func checkKind(v validator, kind string) {
	switch {
	case !v.need("kind", "give apiVersion and kind"):
	case !kindName.MatchString(kind):
		v.fail("kind", "%q is not a kind; write one such as Job, with its group in apiVersion", kind)
	default:
		v.need("apiVersion", "`kubectl api-resources` shows the one for "+kind)
	}
}

func presetVersion(v validator, preset string, supplied, named APIVersion) APIVersion {
	if named != "" && named.Group() != supplied.Group() {
		v.fail("apiVersion", "the preset %s is for %s; name another version of that group, or remove it", preset, supplied)
	}
	return cmp.Or(named, supplied)
}

func (r *TTLRule) applyPreset(v validator) {
	v.forbid("the preset "+r.Preset.Name+" supplies it; remove one of the two", "kind", "since")
	r.Kind, r.APIVersion = r.Preset.Kind, presetVersion(v, r.Preset.Name, APIVersion(r.Preset.APIVersion), r.APIVersion)
	if r.Preset.Revisions == nil {
		return
	}
	v.forbid("a revision has none; remove it", "outcome")
	if r.KeepLast != nil && r.KeepLast.GroupBy.Label != "" {
		v.fail("keepLast", "the preset %s groups the revisions itself; remove groupBy", r.Preset.Name)
	}
	// A Deployment copies its annotations to its ReplicaSets, and its own TTL is not meant for them.
	if r.Kind == "ReplicaSet" && !v.has("overrides") {
		r.Overrides = false
	}
}

func (r *TTLRule) checkWildcard(v validator) {
	v.forbid(`kind "*" honours only what is written on objects; remove it, or name a kind`,
		"after", "afterField", "maxAfter", "since", "delegate")
	v.forbid(`kind "*" covers every group; remove it`, "apiVersion")
	if r.When != nil && !r.When.MetadataOnly() {
		v.fail("when", `kind "*" sees only metadata; read nothing but object.metadata`)
	}
	if !r.SkipControlled {
		v.forbid(`kind "*" always skips objects with a controller, which copies annotations to them; name a kind`, "skipControlled")
	}
	for _, kind := range r.ExcludeKinds {
		if name, _, _ := strings.Cut(kind, "."); !kindName.MatchString(name) {
			v.fail("excludeKinds", "%q is not a kind; write one for each item, as in [Secret, certificates.cert-manager.io]", kind)
		}
	}
	r.SkipControlled = true
}

func (r *TTLRule) checkNodeRule(v validator) {
	if !r.isFor("", "Pod") {
		v.fail("runOn", "only a rule for Pods can run on a node; remove it")
	}
	v.forbid("a node sees only its own Pods, so it cannot tell the newest; remove keepLast or runOn", "keepLast")
	v.forbid("a node sees only its own Pods, so it cannot check the edit of an ExpiryRule; remove delegate or runOn", "delegate")
	v.forbid("only the leader knows the quotas; remove reclaim or runOn", "reclaim")
}

func (r *TTLRule) checkTimes(v validator) {
	checkUndo(v, r.Undo)
	v.finite("notifyBefore", r.NotifyBefore, "write a duration such as 1d")
	if r.After != nil && r.MaxAfter != nil && *r.After > *r.MaxAfter {
		v.fail("maxAfter", "%s is shorter than after (%s); raise it", r.MaxAfter, r.After)
	}
	if r.Delegate != nil && r.MaxAfter != nil && *r.Delegate.MaxAfter > *r.MaxAfter {
		v.fail("delegate", "its maxAfter (%s) is longer than the rule's own (%s); lower it", r.Delegate.MaxAfter, r.MaxAfter)
	}
	if r.After == nil {
		v.forbid("spares objects from `after`, which this rule lacks; add it", "keepLast")
	}
	if r.After == nil || *r.After == forever {
		v.forbid("shortens a finite `after`, which this rule lacks; add one", "reclaim")
	} else if r.Reclaim != nil && r.Reclaim.After >= *r.After {
		v.fail("reclaim", "its after (%s) is not shorter than the rule's own (%s); lower it", r.Reclaim.After, r.After)
	}
	if !r.Overrides && r.After == nil && r.AfterField == nil && r.Delegate == nil {
		v.warn("overrides", "with no after or afterField this rule deletes nothing; it only holds objects back from later rules")
	}
}

// isFor reports whether the rule names one of a group's kinds, as far as that shows without a cluster.
func (r *TTLRule) isFor(group string, names ...string) bool {
	return r.APIVersion.Group() == group && slices.ContainsFunc(names, func(name string) bool { return singular(r.Kind) == singular(name) })
}

func singular(kind string) string { return strings.TrimSuffix(strings.ToLower(kind), "s") }

func (r *TTLRule) ForNamespaces() bool {
	return r.isFor("", "Namespace", "ns") || r.isFor("project.openshift.io", "Project")
}

func (r *TTLRule) ForCRDs() bool {
	return r.isFor("apiextensions.k8s.io", "CustomResourceDefinition", "crd")
}

// HeldByKeep reports whether an object stays for a kept one that it owns, contains or belongs to.
func (r *TTLRule) HeldByKeep() bool { return r.KeepHolds == nil || *r.KeepHolds }

// checkTTLVersions refuses two versions of a kind, since the first rule to match must see the same
// object as the others.
func checkTTLVersions(rules []TTLRule) {
	first := map[string]*TTLRule{}
	for i := range rules {
		rule := &rules[i]
		key := rule.APIVersion.Group() + "/" + strings.ToLower(rule.Kind)
		if earlier, seen := first[key]; !seen {
			first[key] = rule
		} else if earlier.APIVersion != rule.APIVersion {
			rule.at.fail("apiVersion", "rule %s reads this kind as %s; use one version for a kind", earlier.Name, earlier.APIVersion)
		}
	}
}
