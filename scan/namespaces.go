package scan

import (
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/kube"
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
	// Estimated says that over a tenth of its size rests on samples, or that it has objects whose size is not known.
	Estimated bool `json:"estimated,omitempty"`

	guessed int64
}

// totals adds up the namespaces under the names that group gives them.
func (s *scanner) totals(group func(namespace string) string) []Total {
	sums := map[string]Total{}
	for _, k := range s.kinds {
		for namespace, read := range k.namespaces {
			sum := sums[group(namespace)]
			bytes, exact := k.bytesIn(namespace)
			if sum.Objects, sum.Bytes = sum.Objects+read.Objects, sum.Bytes+bytes; !exact {
				sum.guessed += bytes
			}
			sum.Estimated = sum.Estimated || bytes == 0
			sums[group(namespace)] = sum
		}
	}
	all := []Total{}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		sum := sums[name]
		sum.Name, sum.Estimated = name, sum.Estimated || sum.guessed > sum.Bytes/10
		all = append(all, sum)
	}
	slices.SortStableFunc(all, func(a, b Total) int { return larger(a.Amount, b.Amount) })
	return all
}

// noteLabel is called for each Namespace.
func (s *scanner) noteLabel(o *kube.Object) {
	if s.labels[o.Name] = o.Labels[s.By]; s.labels[o.Name] == "" {
		s.labels[o.Name] = unlabelled
	}
}

func (s *scanner) labelOf(namespace string) string {
	if value, read := s.labels[namespace]; read {
		return value
	}
	return labelUnknown
}
