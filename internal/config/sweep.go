package config

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/hourlabel"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/times"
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

// Off reports whether the sweep deletes nothing.
func (s *Sweep) Off() bool { return s.After == 0 || s.After == Duration(times.Forever) }

func (s *Sweep) setDefaults() {
	s.Every, s.MaxNewlyOverdue = Duration(30*time.Minute), defaultMaxNewlyOverdue
}

func (s *Sweep) validate(v validator) {
	if s.Preset != "" {
		s.applyPreset(v)
	} else {
		checkKind(v, s.APIVersion, s.Kind)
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
	case !v.has("after"):
		v.fail("after", "is missing; say how long a finished object stays")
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
	if s.Every < Duration(time.Second) || s.Every == Duration(times.Forever) {
		v.fail("every", "must be a finite time of 1s or more; `after: forever` turns a sweep off")
	}
	if s.GracePeriodSeconds != nil && *s.GracePeriodSeconds < 0 {
		v.fail("gracePeriodSeconds", "must be 0 or more")
	}
	if s.MaxNewlyOverdue < 0 {
		v.fail("maxNewlyOverdue", "must be 0 or more")
	}
	if s.RunOn == OnNode {
		v.fail("runOn", "a sweep cannot be kept to one node; remove it")
	}
}

// applyPreset follows FlytePropeller, whose older releases wrote only hour-of-day.
func (s *Sweep) applyPreset(v validator) {
	const supplied = APIVersion("flyte.lyft.com/v1alpha1")
	if v.has("kind") {
		v.fail("kind", "the preset %s supplies it; remove one of the two", s.Preset)
	}
	if s.APIVersion == "" {
		s.APIVersion = supplied
	} else if s.APIVersion.Group() != supplied.Group() {
		v.fail("apiVersion", "the preset %s is for %s; name another version of that group, or remove it", s.Preset, supplied)
	}
	s.Kind = "FlyteWorkflow"

	terminated := labels.SelectorFromValidatedSet(labels.Set{"termination-status": "terminated"})
	if s.Selector != nil {
		own, _ := s.Selector.Requirements()
		terminated = terminated.Add(own...)
	}
	s.Selector = &Selector{Selector: terminated}
	if s.GracePeriodSeconds == nil {
		s.GracePeriodSeconds = new(int64)
	}
	dated, _ := hourlabel.Parse("2006-01-02.15")
	undated, _ := hourlabel.Parse(hourlabel.HourOfDay)
	s.Labels = []HourLabel{{"completed-time", HourLayout{dated}}, {"hour-of-day", HourLayout{undated}}}
}

// checkKind wants the apiVersion and kind keys of v to name one kind.
func checkKind(v validator, apiVersion APIVersion, kind string) {
	switch {
	case kind == "":
		v.fail("kind", "is missing; give apiVersion and kind")
	case !kindName.MatchString(kind):
		v.fail("kind", "%q is not a kind; write one such as Job, with its group in apiVersion", kind)
	case apiVersion == "":
		v.fail("apiVersion", "is missing; `kubectl api-resources` shows the one for %s", kind)
	}
}

// SweepPreset is a workflow engine whose labels are known.
type SweepPreset string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *SweepPreset) UnmarshalText(text []byte) error { return oneOf(p, text, "flyteworkflow") }

// HourLabel is a label that says in which hour an object ended.
type HourLabel struct {
	Label  MetadataKey `yaml:"label"`
	Layout HourLayout  `yaml:"layout"`
}

func (*HourLabel) validate(v validator) {
	for _, key := range []string{"label", "layout"} {
		if !v.has(key) {
			v.fail(key, `is missing; write since as in {label: completed-time, layout: "2006-01-02.15"}`)
		}
	}
}

// HourLayout is how such a label is written.
type HourLayout struct{ hourlabel.Layout }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *HourLayout) UnmarshalText(text []byte) (err error) {
	l.Layout, err = hourlabel.Parse(string(text))
	return err
}
