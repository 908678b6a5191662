package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/google/cel-go/cel"

	"github.com/tidemark/tidemark/internal/expr"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// Since says from which moment a TTL counts. The zero value is the object's creation.
type Since struct {
	Conditions []StatusCondition `yaml:"conditions"`
	Field      *Path             `yaml:"field"`
	Annotation MetadataKey       `yaml:"annotation"`
	Label      MetadataKey       `yaml:"label"`
	CEL        *Moment           `yaml:"cel"`
	Layout     Layout            `yaml:"layout"`
	Activity   []RelatedKind     `yaml:"activity"`
	// Matched is `since: matched`, which `unused` implies.
	Matched bool
}

func (s *Since) UnmarshalText(text []byte) error {
	if s.Matched = strings.EqualFold(string(text), "matched"); !s.Matched && !strings.EqualFold(string(text), "creation") {
		return errors.New("write creation, matched, or a mapping such as {conditions: [Complete]} or {field: .status.finishedAt}")
	}
	return nil
}

func (s *Since) validate(v validator) {
	switch {
	case len(v.given("conditions", "field", "annotation", "label", "cel", "activity")) != 1:
		v.fail("", "give exactly one of conditions, field, annotation, label, cel and activity")
	case s.Layout != "" && (s.Conditions != nil || s.CEL != nil || s.Activity != nil):
		v.fail("layout", "goes with label, annotation or field; remove it")
	}
}

// StatusCondition is TYPE, or TYPE=STATUS.
type StatusCondition struct{ Type, Status string }

var conditionType = regexp.MustCompile(`^[\w./-]+$`)

func (c *StatusCondition) UnmarshalText(text []byte) error {
	kind, status, given := strings.Cut(string(text), "=")
	if c.Type, c.Status = strings.TrimSpace(kind), "True"; !conditionType.MatchString(c.Type) {
		return errors.New("write one condition for each item, as in [Complete, Ready=False]")
	}
	if !given {
		return nil
	}
	return oneOf(&c.Status, []byte(strings.TrimSpace(status)), "True", "False", "Unknown")
}

func (c StatusCondition) String() string {
	return strings.TrimSuffix(c.Type+"="+c.Status, "=True")
}

// Moment is a CEL expression that gives a time, or null for "not yet".
type Moment struct{ *expr.CEL }

func (m *Moment) UnmarshalText(text []byte) (err error) {
	m.CEL, err = expr.CompileCEL(string(text))
	if err == nil && !m.MayGive(cel.TimestampType, cel.StringType, cel.OptionalType(cel.DynType)) {
		return errors.New("it must give a timestamp, a time as a string, or an optional one")
	}
	return err
}

type RelatedKind = kinds.Related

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
	if r.Since.Activity != nil && !r.isFor("", "Namespace", "ns") {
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
