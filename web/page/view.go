package page

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// maxFindings is how many findings the top of the page names.
const maxFindings = 6

// view is an Input arranged for the template.
type view struct {
	Input
	// Attention counts the findings, and Tone is the gravest one's.
	Attention int
	Tone      tone
	Findings  table[finding]

	Tracked  int
	Deleted  uint64
	Fullest  *quotaRow
	Timeline timeline
	Recent   table[recent]
	// Sections are those that the top of the page links to.
	Sections []section

	// Notices are faults that belong to no row.
	Notices       table[status]
	RuleTable     table[ruleRow]
	SweepTable    table[sweepRow]
	ExternalTable table[externalRow]
	QuotaTable    table[quotaRow]
	StorageTable  table[storageRow]
	ClusterTable  table[status]

	findings []finding
	down     map[string]bool // by cluster
	// unclaimed starts as every rule's health; each row takes its own out.
	unclaimed map[state.ID]health.Status
}

type section struct {
	ID, Title string
	rows      int
}

type recent struct {
	ttl.Deleted
	When string
}

func recentRows(s Input) []recent {
	return convert(s.Recent, func(d ttl.Deleted) recent {
		if !s.ShowNames {
			d.Key = kube.Key{}
		}
		return recent{d, ago(s.Now, d.At)}
	})
}

func newView(s Input) *view {
	s, narrowRules := newFilter(s).narrow(s)
	v := &view{Timeline: newTimeline(s), down: map[string]bool{}, unclaimed: map[state.ID]health.Status{}}
	narrowRules(&s)
	v.Input = s
	for _, h := range s.Rules {
		v.unclaimed[h.ID] = h
	}
	quotas := quotaRows(s)
	for _, row := range quotas {
		if row.Share >= 0 && (v.Fullest == nil || row.Share > v.Fullest.Share) {
			v.Fullest = new(row)
		}
	}
	v.Recent = cut(recentRows(s), s.rows())
	rules, sweeps, externals := v.ruleRows(), convert(s.Sweeps, v.sweepRow), convert(s.Externals, v.externalRow)

	if s.Filter != "" {
		// The rules that are left out have no row, and must not turn up as notices.
		v.Tracked, v.Rules = v.Timeline.Objects, nil
	}
	v.ClusterTable = newTable(v, "clusters", convert(s.Fleet.Clusters, clusterStatus))
	v.Notices = newTable(v, "notices", v.notices())
	for _, c := range s.Fleet.Clusters {
		v.down[c.Name] = !c.Up
	}
	v.StorageTable = newTable(v, "storage", convert(s.Storage, newStorageRow))
	v.RuleTable = newTable(v, "rules", rules)
	v.SweepTable = newTable(v, "sweeps", sweeps)
	v.ExternalTable = newTable(v, "externals", externals)
	v.QuotaTable = newTable(v, "quotas", quotas)
	for _, one := range []section{
		{"rules", "Rules", len(rules)}, {"sweeps", "Sweeps", len(sweeps)}, {"externals", "Outside data", len(externals)}, {"quotas", "Quotas", len(quotas)},
	} {
		if one.rows > 0 {
			v.Sections = append(v.Sections, one)
		}
	}

	slices.SortStableFunc(v.findings, func(a, b finding) int { return gravestFirst(a.status, b.status) })
	v.Findings = cut(merge(v.findings), maxFindings)
	if v.Attention = len(v.findings); v.Attention > 0 {
		v.Tone = v.findings[0].Tone
	}
	return v
}

// merge makes one finding of those that have the same grave cause, so that an outage is named once.
func merge(findings []finding) (merged []finding) {
	first := map[string]int{}
	for _, f := range findings {
		if i, repeated := first[f.Cause]; repeated && f.Tone == bad && f.Cause != "" {
			merged[i].Alike++
			continue
		}
		first[f.Cause], merged = len(merged), append(merged, f)
	}
	return merged
}

func clusterStatus(c fleet.Cluster) status {
	s := newStatus("", cmp.Or(c.Name, "This cluster"), "Up")
	s.flag(!c.Up, bad, "Down", c.Cause)
	return s
}
