package config

import (
	"errors"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/times"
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
	Archive  *bool `yaml:"archive"`
	Undo     *Undo `yaml:"undo"`
	Announce bool  `yaml:"announce"`
}

func (r *TTLRule) setDefaults() {
	r.Overrides, r.MaxNewlyOverdue = true, defaultMaxNewlyOverdue
	r.Propagation = Propagation(metav1.DeletePropagationBackground)
}

var kindName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

func (r *TTLRule) validate(v validator) {
	switch {
	case r.Preset != nil:
		r.applyPreset(v)
	case v.has("outcome"):
		v.fail("outcome", "needs a preset, which knows how the kind reports it; without one use since.conditions or when")
	case r.Kind == AnyKind:
		r.checkWildcard(v)
	case r.Kind == "":
		v.fail("kind", "is missing; give apiVersion and kind, or a preset")
	case !kindName.MatchString(r.Kind):
		v.fail("kind", `%q is not a kind; write one such as Job, with its group in apiVersion, or "*"`, r.Kind)
	case r.APIVersion == "":
		v.fail("apiVersion", "is missing; `kubectl api-resources` shows the one for %s", r.Kind)
	}
	if r.ExcludeKinds != nil && r.Kind != AnyKind {
		v.fail("excludeKinds", `goes with kind "*"; remove it`)
	}
	if r.RunOn == OnNode {
		r.checkNodeRule(v)
	}
	r.checkTimes(v)
	r.checkDelegate(v)
	r.checkLasting(v)
	r.checkReclaim(v)
}

func (r *TTLRule) applyPreset(v validator) {
	for _, key := range []string{"kind", "since"} {
		if v.has(key) {
			v.fail(key, "the preset %s supplies it; remove one of the two", r.Preset.Name)
		}
	}
	supplied := APIVersion(r.Preset.APIVersion)
	if r.APIVersion == "" {
		r.APIVersion = supplied
	} else if r.APIVersion.Group() != supplied.Group() {
		v.fail("apiVersion", "the preset %s is for %s; name another version of that group, or remove it", r.Preset.Name, supplied)
	}
	if r.Kind = r.Preset.Kind; r.Preset.Revisions != nil {
		r.checkRevisions(v)
	}
}

func (r *TTLRule) checkWildcard(v validator) {
	for _, key := range []string{"after", "afterField", "maxAfter", "since"} {
		if v.has(key) {
			v.fail(key, `kind "*" honours only what is written on objects; remove it, or name a kind`)
		}
	}
	if v.has("apiVersion") {
		v.fail("apiVersion", `kind "*" covers every group; remove it`)
	}
	if r.When != nil && !r.When.MetadataOnly() {
		v.fail("when", `kind "*" sees only metadata; read nothing but object.metadata`)
	}
	if v.has("skipControlled") && !r.SkipControlled {
		v.fail("skipControlled", `kind "*" always skips objects with a controller, which copies annotations to them; name a kind`)
	}
	for _, kind := range r.ExcludeKinds {
		if name, _, _ := strings.Cut(kind, "."); !kindName.MatchString(name) {
			v.fail("excludeKinds", "%q is not a kind; write one for each item, as in [Secret, certificates.cert-manager.io]", kind)
		}
	}
	r.SkipControlled = true
}

func (r *TTLRule) checkNodeRule(v validator) {
	if r.APIVersion != "v1" || !strings.EqualFold(strings.TrimSuffix(r.Kind, "s"), "pod") {
		v.fail("runOn", "only a rule for Pods can run on a node; remove it")
	}
	if r.KeepLast != nil {
		v.fail("keepLast", "a node sees only its own Pods, so it cannot tell the newest; remove keepLast or runOn")
	}
}

func (r *TTLRule) checkTimes(v validator) {
	if r.After != nil && r.MaxAfter != nil && *r.After > *r.MaxAfter {
		v.fail("maxAfter", "%s is shorter than after (%s); raise it", r.MaxAfter, r.After)
	}
	if r.KeepLast != nil && r.After == nil {
		v.fail("keepLast", "spares objects from `after`, which this rule lacks; add it")
	}
	if r.NotifyBefore == Duration(times.Forever) {
		v.fail("notifyBefore", "must be finite; write a duration such as 1d")
	}
	if r.MaxNewlyOverdue < 0 {
		v.fail("maxNewlyOverdue", "must be 0 or more")
	}
	if !r.Overrides && r.After == nil && r.AfterField == nil && r.Delegate == nil {
		v.warn("overrides", "with no after or afterField this rule deletes nothing; it only holds objects back from later rules")
	}
}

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

// Preset is a kind whose way of finishing is known.
type Preset struct{ *kinds.Preset }

func (p Preset) String() string { return p.Name }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Preset) UnmarshalText(text []byte) error {
	var name string
	err := oneOf(&name, text, kinds.PresetNames()...)
	p.Preset = kinds.PresetNamed(name)
	return err
}

// Outcome is the ending that a rule is for. Empty is any.
type Outcome kinds.Outcome

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Outcome) UnmarshalText(text []byte) error {
	err := oneOf(o, text, Outcome(kinds.Succeeded), Outcome(kinds.Failed), "any")
	if *o == "any" {
		*o = ""
	}
	return err
}

// Propagation is what happens to a deleted object's dependents.
type Propagation metav1.DeletionPropagation

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Propagation) UnmarshalText(text []byte) error {
	return oneOf(p, text, "Background", "Foreground", "Orphan")
}

// Tool is another clean-up tool whose keys can be read.
type Tool string

// The tools that `compat` knows.
const (
	KubeJanitor   Tool = "kube-janitor"
	TTLController Tool = "k8s-ttl-controller"
	Kyverno       Tool = "kyverno"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Tool) UnmarshalText(text []byte) error {
	return oneOf(t, text, KubeJanitor, TTLController, Kyverno)
}

// KeepLast spares the newest objects of each group from a rule's `after`.
type KeepLast struct {
	Count   int     `yaml:"count"`
	GroupBy GroupBy `yaml:"groupBy"`
}

func (k *KeepLast) validate(v validator) {
	if k.Count < 1 {
		v.fail("count", "must be 1 or more; remove keepLast to keep none")
	}
}

// GroupBy groups the objects of a namespace by a label or, without one, by their owner.
type GroupBy struct {
	Label MetadataKey `yaml:"label"`
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (g *GroupBy) UnmarshalText(text []byte) error {
	if !strings.EqualFold(string(text), "owner") {
		return errors.New("write owner, or {label: KEY}")
	}
	return nil
}
