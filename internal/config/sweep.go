package config

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/hourlabel"
	"github.com/tidemark/tidemark/internal/kinds"
)

// Sweep is a periodic bulk deletion of objects that are labelled with the hour they ended.
type Sweep struct {
	Rule
	Preset     SweepPreset `yaml:"preset"`
	APIVersion APIVersion  `yaml:"apiVersion"`
	Kind       string      `yaml:"kind"`

	Namespaces        Globs     `yaml:"namespaces"`
	ExcludeNamespaces Globs     `yaml:"excludeNamespaces"`
	Selector          *Selector `yaml:"selector"`

	Since              *HourLabel `yaml:"since"`
	After              Duration   `yaml:"after"`
	Every              Duration   `yaml:"every"`
	GracePeriodSeconds *int64     `yaml:"gracePeriodSeconds"`
	MaxNewlyOverdue    int        `yaml:"maxNewlyOverdue"`

	// Labels date an object: the first one that it has decides.
	Labels []HourLabel
}

func (s *Sweep) Off() bool { return s.After == 0 || s.After == forever }

func (s *Sweep) setDefaults() {
	s.Every, s.MaxNewlyOverdue = Duration(30*time.Minute), defaultMaxNewlyOverdue
}

func (s *Sweep) validate(v validator) {
	s.Rule.validate(v)
	s.Limits = brake.Limits{Objects: s.MaxNewlyOverdue}
	if s.Preset != "" {
		s.applyPreset(v)
	} else {
		checkKind(v, s.Kind)
	}
	if kinds.HoldsData(s.APIVersion.Group(), s.Kind) {
		v.fail("kind", "%s holds data, and a sweep can neither check nor record single objects; use a ttl rule with since.label", s.Kind)
	}
	if s.Since != nil {
		s.Labels = []HourLabel{*s.Since}
	}
	switch {
	case len(s.Labels) == 0:
		v.fail("since", `is missing; name the label with the hour, as in {label: completed-time, layout: "2006-01-02.15"}`)
	case !v.need("after", "say how long a finished object stays"):
	case s.Off():
		v.warn("after", "%s turns this sweep off; it deletes nothing", s.After)
	case !s.Labels[0].Layout.Proves(time.Duration(s.After)):
		v.fail("after", "a label with an hour and no date cannot prove that %s have passed; keep to %s, or use a label with a date",
			s.After, Duration(hourlabel.MaxUndated))
	default:
		if window, ends := s.Labels[0].Layout.Window(time.Duration(s.After)); ends && time.Duration(s.Every) > window {
			v.warn("every", "an hour with no date is due for only %s a day, which rounds this far apart can miss; shorten every or after", Duration(window))
		}
	}
	if s.Every < Duration(time.Second) || s.Every == forever {
		v.fail("every", "must be a finite time of 1s or more; `after: forever` turns a sweep off")
	}
	if s.RunOn == OnNode {
		v.fail("runOn", "a sweep cannot be kept to one node; remove it")
	}
}

// applyPreset follows FlytePropeller, whose older releases wrote only hour-of-day.
func (s *Sweep) applyPreset(v validator) {
	v.forbid("the preset "+string(s.Preset)+" supplies it; remove one of the two", "kind")
	s.Kind, s.APIVersion = "FlyteWorkflow", presetVersion(v, string(s.Preset), "flyte.lyft.com/v1alpha1", s.APIVersion)

	terminated := labels.SelectorFromValidatedSet(labels.Set{"termination-status": "terminated"})
	if s.Selector != nil {
		own, _ := s.Selector.Requirements()
		terminated = terminated.Add(own...)
	}
	s.Selector = &Selector{Selector: terminated}
	s.GracePeriodSeconds = cmp.Or(s.GracePeriodSeconds, new(int64))
	dated, _ := hourlabel.Parse("2006-01-02.15")
	undated, _ := hourlabel.Parse(hourlabel.HourOfDay)
	s.Labels = []HourLabel{{"completed-time", dated}, {"hour-of-day", undated}}
}

// SweepPreset is a workflow engine whose labels are known.
type SweepPreset string

func (p *SweepPreset) UnmarshalText(text []byte) error { return oneOf(p, text, "flyteworkflow") }

// HourLabel is a label that says in which hour an object ended.
type HourLabel struct {
	Label  MetadataKey      `yaml:"label"`
	Layout hourlabel.Layout `yaml:"layout"`
}

func (*HourLabel) validate(v validator) {
	const fix = `write since as in {label: completed-time, layout: "2006-01-02.15"}`
	v.need("label", fix)
	v.need("layout", fix)
}
