package config

import (
	"time"

	"github.com/tidemark/tidemark/internal/times"
)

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
	case !v.has("after"):
		v.fail("after", "is missing; give the least time for which an object is kept, such as 30m")
	case r.Above < 1 || r.Above > 100:
		v.fail("above", "is a percentage of a quota's limit; write 1 to 100")
	case r.Until < 0 || r.Until > r.Above:
		v.fail("until", "%d must be from 0 to above (%d); write a lower percentage", r.Until, r.Above)
	}
}

func (r *TTLRule) checkReclaim(v validator) {
	switch {
	case r.Reclaim == nil:
	case r.After == nil || time.Duration(*r.After) == times.Forever:
		v.fail("reclaim", "shortens a finite `after`, which this rule lacks; add one")
	case r.Reclaim.After >= *r.After:
		v.fail("reclaim", "its after (%s) is not shorter than the rule's own (%s); lower it", r.Reclaim.After, r.After)
	case r.RunOn == OnNode:
		v.fail("reclaim", "only the leader knows the quotas; remove reclaim or runOn")
	case r.isFor("", "Namespace"):
		v.fail("reclaim", "a quota counts what is in a Namespace, and never the Namespace; write a rule for those objects")
	}
}
