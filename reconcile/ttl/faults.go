package ttl

import (
	"maps"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// fault is one of the objects that a failing step keeps. It stands for all of a rule's, so that the cause is logged once.
type fault struct {
	entry *entry
	err   error
}

// noteFault takes in a step that could not do its work. The rule is not ready, and `once` fails, for as
// long as that keeps an object. Like a failed DELETE it slows the kind down. The caller holds the lock.
func (t *tracker) noteFault(a *attempt, r result, err error) {
	if !kube.IsFault(err) {
		if r != withdrawn && t.faults[a.rule.Name].entry == a.live {
			delete(t.faults, a.rule.Name)
			t.report()
		}
		return
	}
	t.schedule.pace.streak++
	t.engine.countError(a.rule, health.ReasonDelete)
	if t.faults == nil {
		t.faults = map[string]fault{}
	}
	if _, known := t.faults[a.rule.Name]; !known {
		t.faults[a.rule.Name] = fault{a.live, err}
		t.report()
	}
}

// dropFaults forgets the faults whose object is gone, or no longer due. The caller holds the lock.
func (t *tracker) dropFaults() {
	before := len(t.faults)
	maps.DeleteFunc(t.faults, func(rule string, f fault) bool { return f.entry.phase < phaseDue || f.entry.rule.Name != rule })
	if len(t.faults) != before {
		t.report()
	}
}
