package scan

import "github.com/tidemark/tidemark/internal/kinds"

// A kind is bulky if it has one in bulkShare of all bytes, and at least leastBulk.
const bulkShare, leastBulk = 4, 1 << 20

// Bulk is a kind that holds much of the bytes, and of which the suggested rules would free less than half.
type Bulk struct {
	Resource string `json:"resource"`
	Amount
	// Percent is its share of all that was read.
	Percent int64  `json:"percent"`
	Advice  string `json:"advice"`
	// Rule has the lines of a rule to start from, apart from namespaces and dryRun. Only a person can tell whether it is right.
	Rule []string `json:"rule,omitempty"`
}

func (k *kind) bulk(findings []*Finding, total int64) (b Bulk, bulky bool) {
	b = Bulk{Resource: k.String(), Amount: k.amount()}
	var freed int64
	for _, f := range findings {
		if f.Rule != nil {
			freed += f.Bytes
		}
	}
	if b.Bytes < leastBulk || b.Bytes < total/bulkShare || freed >= b.Bytes/2 {
		return b, false
	}
	b.Percent = 100 * b.Bytes / total
	after := "30d"
	switch {
	case k.workload || kinds.HoldsData(k.Group, k.Name):
		b.Advice = "Their age does not show that they can go. A quota bounds them; see docs/quotas.md."
		return b, true
	case k.String() == "events":
		after, b.Advice = "1h", "The API server removes them after its --event-ttl. Look for what raises so many."
	default:
		b.Advice = "Age does not show that one is unused, and its controller may make it again. Narrow the rule with a selector."
	}
	b.Rule = []string{
		"name: " + ruleName("aged-"+k.String()), "apiVersion: " + k.APIVersion(), "kind: " + k.Kind, "since: creation", "after: " + after,
	}
	return b, true
}
