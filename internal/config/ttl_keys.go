package config

import (
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kinds"
)

type Preset struct{ *kinds.Preset }

func (p Preset) String() string { return p.Name }

func (p *Preset) UnmarshalText(text []byte) error {
	var name string
	err := oneOf(&name, text, kinds.PresetNames()...)
	p.Preset = kinds.PresetNamed(name)
	return err
}

// Outcome is the ending that a rule is for. Empty is any.
type Outcome kinds.Outcome

func (o *Outcome) UnmarshalText(text []byte) error {
	err := oneOf(o, text, Outcome(kinds.Succeeded), Outcome(kinds.Failed), "any")
	if *o == "any" {
		*o = ""
	}
	return err
}

// Propagation is what happens to a deleted object's dependents.
type Propagation metav1.DeletionPropagation

func (p *Propagation) UnmarshalText(text []byte) error {
	return oneOf(p, text, "Background", "Foreground", "Orphan")
}

// Tool is another clean-up tool whose keys can be read.
type Tool string

const (
	KubeJanitor   Tool = "kube-janitor"
	TTLController Tool = "k8s-ttl-controller"
	Kyverno       Tool = "kyverno"
)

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

func (g *GroupBy) UnmarshalText(text []byte) error {
	if !strings.EqualFold(string(text), "owner") {
		return errors.New("write owner, or {label: KEY}")
	}
	return nil
}

// Reclaim lets a rule's objects go before their deadline, when a quota needs their room.
type Reclaim struct {
	// After is the least time for which they are kept.
	After Duration `yaml:"after"`
	// Reclaiming starts when more than Above percent of a limit is used, and stops at Until.
	Above int `yaml:"above"`
	Until int `yaml:"until"`
}

func (r *Reclaim) setDefaults() { r.Above, r.Until = 90, 75 }

func (r *Reclaim) validate(v validator) {
	switch {
	case !v.need("after", "give the least time for which an object is kept, such as 30m"):
	case r.Above < 1 || r.Above > 100:
		v.fail("above", "is a percentage of a quota's limit; write 1 to 100")
	case r.Until > r.Above:
		v.fail("until", "%d must be from 0 to above (%d); write a lower percentage", r.Until, r.Above)
	}
}

// Delegate lets ExpiryRules set another TTL for what a rule matches, within bounds.
type Delegate struct {
	MinAfter Duration  `yaml:"minAfter"`
	MaxAfter *Duration `yaml:"maxAfter"`
}

func (d *Delegate) validate(v validator) {
	v.finite("minAfter", d.MinAfter, "write a duration such as 10m")
	if v.need("maxAfter", "give the longest TTL that an ExpiryRule may set, such as 30d, or forever") && d.MinAfter > *d.MaxAfter {
		v.fail("maxAfter", "%s is shorter than minAfter (%s); raise it", d.MaxAfter, d.MinAfter)
	}
}

func (d *Delegate) Clamp(after Duration) Duration { return min(max(after, d.MinAfter), *d.MaxAfter) }
