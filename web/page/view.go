package page

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// These keep the page of a large fleet small: the lengths of the banner, of a table, and of the lists of objects.
// On request tables and lists go up to maxAll.
const maxFindings, maxRows, maxNext, maxAll = 6, 100, 7, 1000

type view struct {
	Input
	Filter filter
	All    bool

	// Findings are the gravest, and Attention counts them all.
	Findings  []*finding
	Attention int
	Timeline  *timeline
	// Recent are the newest deletions, and Earlier counts the others that are remembered.
	Recent           []ttl.Deleted
	Deleted, Earlier int
	Fullest          *row
	// Rounds are the sweeps whose next round deletes.
	Rounds []sweep.Status

	Notices, Clusters section
	Tables            []section

	down map[string]bool // by cluster
	// unclaimed starts as every rule's health; each row takes its own out.
	unclaimed map[state.ID]health.Status
	byCause   map[string]*finding
}

// section is a table. Subject and Detail head its first and third columns.
type section struct {
	ID, Title, Subject, Detail string
	Rows                       []row
	// More counts the rows that were cut off, which are the healthiest.
	More int
}

// finding is a row that needs attention. Alike counts the others with the same cause.
type finding struct {
	row
	Section string
	Alike   int
}

func newView(in Input, f filter, all bool) *view {
	v := &view{Input: in, Filter: f, All: all, down: map[string]bool{}, unclaimed: map[state.ID]health.Status{}, byCause: map[string]*finding{}}
	for _, h := range in.Rules {
		v.unclaimed[h.ID] = h
	}
	var clusters []row
	for _, c := range in.Fleet.Clusters {
		r := row{Name: cmp.Or(c.Name, "This cluster"), Label: "Up"}
		r.flag(!c.Up, bad, "Down", "")
		if v.down[c.Name] = !c.Up; f.has(c.Name) || !c.Up {
			clusters = append(clusters, r)
		}
	}
	slices.SortStableFunc(clusters, gravestFirst)
	v.Clusters.Rows, v.Clusters.More = cut(clusters, v.limit(maxRows))

	v.Timeline = newTimeline(in, f, v.limit(maxNext))
	recent := slices.DeleteFunc(in.Objects.Deleted(), func(d ttl.Deleted) bool {
		return !f.object(state.ID{Cluster: d.Cluster, Rule: d.Rule}, d.Kind, d.Key)
	})
	if v.Recent, v.Earlier = cut(recent, v.limit(maxNext)); !in.ShowNames {
		for i := range v.Recent {
			v.Recent[i].Key = kube.Key{}
		}
	}

	v.Tables = []section{
		{ID: "rules", Title: "TTL rules", Subject: "Rule", Detail: "Kind", Rows: v.ruleRows(recent)},
		{ID: "sweeps", Title: "Sweeps", Subject: "Rule", Detail: "Kind", Rows: v.sweepRows()},
		{ID: "externals", Title: "Outside data", Subject: "Rule", Detail: "Owner", Rows: v.externalRows()},
		{ID: "storage", Title: "Storage", Subject: "Store", Detail: "Usage", Rows: v.storageRows()},
		{ID: "quotas", Title: "Quotas", Subject: "Quota", Detail: "Usage", Rows: v.quotaRows()},
	}
	v.Tables = slices.DeleteFunc(v.Tables, func(s section) bool { return len(s.Rows) == 0 })
	v.Notices = section{ID: "notices", Rows: v.notices()}
	v.arrange(&v.Notices)
	for i := range v.Tables {
		v.arrange(&v.Tables[i])
	}
	slices.SortStableFunc(v.Findings, func(a, b *finding) int { return gravestFirst(a.row, b.row) })
	v.Attention = len(v.Findings)
	v.Findings, _ = cut(v.Findings, maxFindings)
	return v
}

// arrange puts the rows that need attention first, and makes findings of them. A cause is one finding,
// however many rows suffer from it, and so is a cluster that is down.
func (v *view) arrange(s *section) {
	slices.SortStableFunc(s.Rows, gravestFirst)
	for i := range s.Rows {
		r := &s.Rows[i]
		switch first := v.byCause[r.Cause+r.Fix]; {
		case r.Tone < warning:
		case v.down[r.Cluster] && s != &v.Notices:
			r.Cause, r.Fix = "", ""
		case first != nil && r.Cause != "":
			if first.Alike++; r.Tone >= bad {
				r.Cause, r.Fix = "The same cause as "+first.Name+".", ""
			}
		default:
			v.byCause[r.Cause+r.Fix] = &finding{row: *r, Section: s.ID}
			v.Findings = append(v.Findings, v.byCause[r.Cause+r.Fix])
		}
	}
	s.Rows, s.More = cut(s.Rows, v.limit(maxRows))
}

func (v *view) limit(usual int) int {
	if v.All {
		return maxAll
	}
	return usual
}

func cut[T any](all []T, limit int) (shown []T, more int) {
	return all[:min(len(all), limit)], max(0, len(all)-limit)
}
