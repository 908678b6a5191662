package scan

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/internal/kinds"
)

// The groups of namespaces without a value of the label. No value can be mistaken for them.
const unlabelled, labelUnknown = "(none)", "(unknown)"

// Total is what was read in a namespace, or in all those with one value of a label.
type Total struct {
	Name string `json:"name"`
	Amount
	// Estimated says that a list did not get through it, or that Secrets are of unknown size or make over a tenth of it.
	Estimated bool `json:"estimated,omitempty"`
	atLeast   bool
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
			sums[name] = Total{Name: name, Amount: sums[name].plus(a), Estimated: sums[name].Estimated || missed || a.Bytes == 0}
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

// A kind is bulky if it has one in bulkShare of all bytes, and at least leastBulk.
const bulkShare, leastBulk = 4, 1 << 20

// bulk returns a finding if the kind holds much of the bytes, and the rules for its findings would free less than half of it.
// Only a person can tell whether its rule is right.
func (k *kind) bulk(findings []*Finding, total int64) *Finding {
	all, freed := k.amount(), int64(0)
	for _, f := range findings {
		if f.Rule != nil {
			freed += f.Bytes
		}
	}
	if all.Bytes < leastBulk || all.Bytes < total/bulkShare || freed >= all.Bytes/2 {
		return nil
	}
	f := &Finding{
		ID: ruleName("aged-" + k.String()), Title: "Bulk of " + k.String(), Kind: k.Kind, Amount: all, Percent: 100 * all.Bytes / total,
		Examples: []string{}, dryRun: true,
		Caution: "Age does not show that one is unused, and its controller may make it again. Narrow the rule with a selector.",
	}
	aged := []string{"apiVersion: " + k.APIVersion(), "kind: " + k.Kind, "since: creation"}
	switch {
	case k.workload || kinds.HoldsData(k.Group, k.Name):
		f.Caution = "Their age does not show that they can go. A quota bounds them; see docs/quotas.md."
	case k.String() == "events":
		f.Rule, f.Caution = slices.Concat(aged, []string{"after: 1h"}), "The API server removes them after its --event-ttl. Look for what raises so many."
	default:
		f.Rule = slices.Concat(aged, []string{"after: 30d"})
	}
	return f
}
