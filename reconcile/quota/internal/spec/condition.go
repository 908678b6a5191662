package spec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/expr"
	"github.com/tidemark/tidemark/reconcile/quota/internal/match"
)

// These conditions let an API server skip a review. Each mirrors Reading.Measure, and holds when in doubt.

// MayCharge holds for every object in which the meter finds usage or a fault.
func (m *Meter) MayCharge(object string) match.Condition {
	var scope, sources []match.Condition
	for _, selector := range m.scope {
		scope = append(scope, match.Labelled(object, selector))
	}
	if len(scope) == 0 {
		scope = append(scope, match.Always)
	}
	for _, source := range m.sources {
		valued := source.mayHaveValue(object)
		if len(source.selectors) == 0 {
			sources = append(sources, valued)
		}
		for _, s := range source.selectors {
			sources = append(sources, s.mayLeadTo(valued, object))
		}
	}
	return match.All(match.Any(scope...), match.Any(sources...))
}

// mayLeadTo holds if the selector may fail, or may match where next holds.
func (s *selector) mayLeadTo(next match.Condition, object string) match.Condition {
	all := []match.Condition{match.Labelled(object, s.labels)}
	for _, test := range s.fields {
		steps, whole := test.Path().Steps()
		if !whole || slices.Contains(steps, expr.Each) {
			return match.All(all...) // Only a path of keys cannot fail.
		}
		if wanted := test.Wants(); wanted != "" {
			all = append(all, match.MayFind(object, steps, wanted))
		}
	}
	if len(s.conditions) == 0 {
		all = append(all, next)
	}
	return match.All(all...)
}

func (t *compiledSource) mayHaveValue(object string) match.Condition {
	var places []match.Condition
	switch r := t.resource; {
	case t.path != nil:
		steps, whole := t.path.Steps()
		if !whole {
			steps = t.path.Field()
		}
		return match.MayFind(object, steps, "")
	case r != nil && r.pod && r.Name != "":
		for _, steps := range r.reads() {
			places = append(places, match.MayFind(object, steps, ""))
		}
	case r != nil && r.Class != "":
		for _, steps := range claimClass {
			places = append(places, match.MayFind(object, steps, r.Class))
		}
	default:
		return match.Always
	}
	return match.Any(places...)
}

var claimClass = []expr.Field{{"spec", "storageClassName"}, {"metadata", "annotations", corev1.BetaStorageClassAnnotation}}

// reads returns what decides the charge, among the fields that a reviewed request can write.
func (r *Resource) reads() (paths []expr.Field) {
	name, list := string(r.Name), "requests"
	if r.Limits {
		list = "limits"
	}
	if r.Class != "" {
		paths = slices.Clone(claimClass)
	}
	if name == "" {
		return paths
	}
	paths = append(paths, expr.Field{"spec", "resources", list, name})
	if r.pod {
		paths = append(paths, expr.Field{"spec", "overhead", name},
			expr.Field{"spec", "containers", expr.Each, "resources", list, name},
			expr.Field{"spec", "initContainers", expr.Each, "resources", list, name})
	}
	return paths
}

// Changes returns conditions of which one holds for every update that changes what the meter reads.
// Rough ones look no further than a field of the object or of its metadata, so that many meters share few.
func (m *Meter) Changes(rough bool) (changes []match.Condition) {
	reads := func(steps expr.Field) {
		if rough && len(steps) > 1 && steps[0] == "metadata" {
			steps = steps[:2]
		} else if rough && len(steps) > 0 {
			steps = steps[:1]
		}
		changes = append(changes, match.Changed(steps))
	}
	selects := func(selector labels.Selector) {
		requirements, _ := selector.Requirements()
		for _, r := range requirements {
			reads(expr.Field{"metadata", "labels", r.Key()})
		}
	}
	evaluates := func(program *expr.CEL) {
		for _, field := range program.Fields() {
			reads(field)
			// CEL can tell a missing field from a missing map around it.
			for n := 1; n < len(field) && !rough; n++ {
				changes = append(changes, match.TypeChanged(field[:n]))
			}
		}
	}

	for _, selector := range m.scope {
		selects(selector)
	}
	for _, source := range m.sources {
		switch {
		case source.size:
			reads(nil)
		case source.path != nil:
			reads(source.path.Field())
		case source.program != nil:
			evaluates(source.program)
		case source.resource != nil:
			for _, steps := range source.resource.reads() {
				reads(steps)
			}
		}
		for _, s := range source.selectors {
			selects(s.labels)
			for _, test := range s.fields {
				reads(test.Path().Field())
			}
			for _, condition := range s.conditions {
				evaluates(condition)
			}
		}
	}
	return changes
}
