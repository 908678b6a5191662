package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota"
)

// nearlyFull is the share of its limit at which a quota alerts.
const nearlyFull = 0.9

type quotaRow struct {
	status
	Cluster, Namespace, Name string
	// Lenient is the enforcement, unless that is Deny.
	Lenient               v1alpha1.Enforcement
	Counted               bool
	Used, Reserved, Limit string
	Forecast              string
	// These are percentages of the bar, which is as long as the limit or what is allocated, whichever is more.
	UsedEnd, AllocatedEnd, LimitAt float64
}

// quotaRows puts the fullest first.
func quotaRows(s State) []quotaRow {
	rows := convert(s.Quotas, func(q quota.Status) quotaRow { return newQuotaRow(s, q) })
	slices.SortStableFunc(rows, func(a, b quotaRow) int { return cmp.Compare(b.AllocatedEnd, a.AllocatedEnd) })
	return rows
}

func newQuotaRow(s State, q quota.Status) quotaRow {
	row := quotaRow{Cluster: q.Cluster, Namespace: q.Namespace, Name: q.Name, Limit: q.Limit.String(), LimitAt: 100}
	if q.Enforcement != v1alpha1.Deny {
		row.Lenient = q.Enforcement
	}
	limit, used := quota.Float(q.Limit), 0.0
	if row.Counted = q.Usage != nil; row.Counted {
		used, row.Used = quota.Float(q.Used), q.Used.String()
		if !q.Reserved.IsZero() {
			row.Reserved = q.Reserved.String()
		}
		if length := max(limit, quota.Float(q.Allocated)); length > 0 {
			row.UsedEnd, row.AllocatedEnd, row.LimitAt = percent(used, length), percent(quota.Float(q.Allocated), length), percent(limit, length)
		}
	}
	if f := q.Forecast; f != nil && len(f.Steps) > 0 {
		row.Forecast = fmt.Sprintf("%s will expire; the first %s %s", &f.Total, &f.Steps[0].Freed, until(s.Now, f.Steps[0].At.Time))
	}
	switch {
	case !q.Ready:
		row.status = status{bad, "Not ready", q.Cause}
	case q.Exceeded:
		row.status = status{Tone: bad, Label: "Exceeded"}
	case limit == 0:
		row.status = status{Tone: muted, Label: "None allowed"}
	case used == limit:
		row.status = status{Tone: warning, Label: "Full"}
	case used/limit >= nearlyFull:
		row.status = status{Tone: warning, Label: "Nearly full"}
	default:
		row.status = status{Tone: good, Label: fmt.Sprintf("%d%% used", int(percent(used, limit)))}
	}
	return row
}
