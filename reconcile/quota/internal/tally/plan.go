package tally

import (
	"maps"

	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// everywhere stands for all namespaces in a plan.
const everywhere = ""

// plan says which meters to apply in which namespaces, by namespace and then ID. It never changes.
//
// A meter that one namespace uses is applied there alone. Any other is applied everywhere, so
// that a further quota which uses it is counted already.
type plan map[string]map[string]*spec.Meter

// use is a quota's need for a meter.
type use struct {
	namespace string
	meter     *spec.Meter
}

func newPlan(uses []use) plan {
	where := map[string]string{}
	for _, u := range uses {
		if namespace, seen := where[u.meter.ID]; seen && namespace != u.namespace {
			u.namespace = everywhere
		}
		where[u.meter.ID] = u.namespace
	}
	p := plan{}
	for _, u := range uses {
		p.add(where[u.meter.ID], u.meter)
	}
	return p
}

func (p plan) add(namespace string, meter *spec.Meter) {
	if p[namespace] == nil {
		p[namespace] = map[string]*spec.Meter{}
	}
	p[namespace][meter.ID] = meter
}

func (p plan) covers(namespace string, meter *spec.Meter) bool {
	return p[everywhere][meter.ID] != nil || p[namespace][meter.ID] != nil
}

func (p plan) coversAll(other plan) bool {
	for namespace, meters := range other {
		for _, meter := range meters {
			if !p.covers(namespace, meter) {
				return false
			}
		}
	}
	return true
}

// within returns p without the meters that wanted has no use for.
func (p plan) within(wanted plan) plan {
	ids := map[string]*spec.Meter{}
	for _, meters := range wanted {
		maps.Copy(ids, meters)
	}
	kept := plan{}
	for namespace, meters := range p {
		for id, meter := range meters {
			if ids[id] != nil {
				kept.add(namespace, meter)
			}
		}
	}
	return kept
}
