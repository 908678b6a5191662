package scan

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/internal/kinds"
)

// The groups of namespaces without a value of the label. No value can be mistaken for them.
const (
	unlabelled   = "(none)"
	labelUnknown = "(unknown)"
)

// Total is what was read in a namespace, or in all those with one value of a label.
type Total struct {
	Name string `json:"name"`
	Amount
	// Estimated says that a list did not get through it, or that Secrets are of unknown size or make over a tenth of it.
	Estimated bool `json:"estimated,omitempty"`
}

// totals adds up the namespaces under the names that group gives them.
func (s *scanner) totals(group func(namespace string) string) []Total {
	partial := slices.DeleteFunc(slices.Clone(s.kinds), func(k *kind) bool { return k.complete || !k.counted })
	sums, secrets := map[string]Total{}, map[string]int64{}
	for _, k := range s.kinds {
		for namespace, a := range k.namespaces {
			if namespace == "" {
				continue
			}
			name, missed := group(namespace), slices.ContainsFunc(partial, func(k *kind) bool { return k.missed(namespace) })
			sums[name] = Total{name, sums[name].plus(a), sums[name].Estimated || missed || a.Bytes == 0}
			if k.is(kinds.Secrets) {
				secrets[name] += a.Bytes
			}
		}
	}
	all := []Total{}
	for name, sum := range sums {
		sum.Estimated = sum.Estimated || secrets[name] > sum.Bytes/10
		all = append(all, sum)
	}
	slices.SortFunc(all, func(a, b Total) int { return cmp.Or(larger(a.Amount, b.Amount), cmp.Compare(a.Name, b.Name)) })
	return all
}
