package brake

import "slices"

// Rule is what a brake and its store need to know of how a rule is written.
type Rule struct {
	Limits Limits
	// Digest is what a halt goes by. A rename or a dry run leaves it the same, since neither corrects anything.
	Digest string
	// Version changes with all that decides which objects the rule deletes, also outside the rule.
	Version string
	// Former are the digests and the version under which release 78e6da4 stored the same rule.
	Former []string
	// Terms is nil unless the rule's first deletion needs an approval.
	Terms *Terms
	// Group is the API group of its objects. A pause follows a renamed rule within it.
	Group string
	// External is true for a rule for outside data, of which release 78e6da4 stored only the name.
	External bool
	// Trusted spares a new rule its approval, so that only an edit needs one.
	Trusted bool
}

// Is reports whether a stored digest or version stands for the rule as it is written now.
func (r Rule) Is(stored string) bool {
	return stored != "" && (stored == r.Digest || stored == r.Version || slices.Contains(r.Former, stored))
}

// Terms are what an approval of a first deletion covers. They are a stored format.
type Terms struct {
	// Match is a digest of the keys that cannot be ordered, such as selectors and clocks.
	Match string `json:"match"`
	// Floors are the numbers that make something go sooner when they fall, by key.
	Floors map[string]int64 `json:"floors,omitempty"`
	// Only are the namespaces that the rule is kept to, if it is, and Except those that it leaves alone.
	Only   []string `json:"only,omitempty"`
	Except []string `json:"except,omitempty"`
}

// Covers reports whether nothing goes sooner under other terms.
func (t Terms) Covers(other Terms) bool {
	for key, floor := range t.Floors {
		if other.Floors[key] < floor {
			return false
		}
	}
	narrower := t.Only == nil || other.Only != nil && within(other.Only, t.Only)
	return t.Match == other.Match && narrower && within(t.Except, other.Except)
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}
