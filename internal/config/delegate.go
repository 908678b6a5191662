package config

import (
	"time"

	"github.com/tidemark/tidemark/internal/times"
)

// Delegate lets ExpiryRules set another TTL for what a rule matches, within bounds.
type Delegate struct {
	MinAfter Duration  `yaml:"minAfter"`
	MaxAfter *Duration `yaml:"maxAfter"`
}

func (d *Delegate) validate(v validator) {
	switch {
	case !v.has("maxAfter"):
		v.fail("maxAfter", "is missing; give the longest TTL that an ExpiryRule may set, such as 30d, or forever")
	case time.Duration(d.MinAfter) == times.Forever:
		v.fail("minAfter", "must be finite; write a duration such as 10m")
	case d.MaxAfter != nil && d.MinAfter > *d.MaxAfter:
		v.fail("maxAfter", "%s is shorter than minAfter (%s); raise it", d.MaxAfter, d.MinAfter)
	}
}

// Clamp brings a TTL within the bounds.
func (d *Delegate) Clamp(after Duration) Duration { return min(max(after, d.MinAfter), *d.MaxAfter) }

func (r *TTLRule) checkDelegate(v validator) {
	switch d := r.Delegate; {
	case d == nil:
	case r.Kind == AnyKind:
		v.fail("delegate", `kind "*" honours only what is written on objects; remove it, or name a kind`)
	case r.RunOn == OnNode:
		v.fail("delegate", "a node sees only its own Pods, so it cannot check the edit of an ExpiryRule; remove delegate or runOn")
	case r.isFor("", "Namespace"):
		v.fail("delegate", "an ExpiryRule applies only to objects in its namespace, and not to the Namespace; remove it")
	case r.MaxAfter != nil && d.MaxAfter != nil && *d.MaxAfter > *r.MaxAfter:
		v.fail("delegate", "its maxAfter (%s) is longer than the rule's own (%s); lower it", d.MaxAfter, r.MaxAfter)
	}
}
