package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota"
)

const (
	// nearlyFull is the percentage of its limit at which a quota alerts.
	nearlyFull = 90
	// longestBackoff is how long a controller may wait before it repeats a request that was rejected.
	longestBackoff = 20 * time.Minute
)

// shares are the percentages of its limit that a quota has used and allocated, rounded down.
// They are -1 with no count. A limit of 0 has no share, and is all allocated.
type shares struct{ used, allocated float64 }

func sharesOf(q quota.Status) shares {
	limit := quota.Float(q.Limit)
	switch {
	case q.Usage == nil:
		return shares{-1, -1}
	case limit == 0:
		return shares{-1, 100}
	}
	// The addend keeps 0.29 of 1 from being 28%.
	return shares{math.Floor(100*quota.Float(q.Used)/limit + 1e-9), math.Floor(100*quota.Float(q.Allocated)/limit + 1e-9)}
}

func (f filter) quota(q quota.Status) bool {
	return f.has(q.Cluster, q.Namespace, q.Name, q.Group) || f.namespace(q.Cluster, q.Namespace) ||
		f.team != nil && strings.HasSuffix(f.Text, "="+q.Group) || q.Rejection != nil && f.namespace(q.Cluster, q.Rejection.Namespace) ||
		slices.ContainsFunc(q.Namespaces, func(n v1alpha1.NamespaceUsage) bool { return f.namespace(q.Cluster, n.Name) })
}

// quotaRows puts the fullest first.
func (v *view) quotaRows() (rows []row) {
	fullest := -1.0
	quotas := slices.DeleteFunc(slices.Clone(v.Quotas), func(q quota.Status) bool { return !v.Filter.quota(q) })
	slices.SortStableFunc(quotas, func(a, b quota.Status) int { return cmp.Compare(sharesOf(b).allocated, sharesOf(a).allocated) })
	for _, q := range quotas {
		rows = append(rows, quotaRow(v.Now, q))
		if used := sharesOf(q).used; used > fullest {
			fullest, v.Fullest = used, new(rows[len(rows)-1])
		}
	}
	return rows
}

func quotaRow(now time.Time, q quota.Status) row {
	r := row{Cluster: q.Cluster, Namespace: q.Namespace, Name: q.Name, Label: "Has room", Bar: &bar{Limit: 100}}
	if q.Group != "" {
		r.Name += " for " + q.Group
	}
	r.note(q.Namespace == "", "global")
	share, used, reserved, rejected := "", "unknown", "", ""
	full := sharesOf(q)
	if full.used >= 0 {
		share = fmt.Sprintf("%.0f%%", full.used)
	}
	if q.Usage != nil {
		used, reserved = q.Text(q.Used), q.Text(q.Reserved)
		r.Bar, r.Detail = newBar(quota.Float(q.Used), quota.Float(q.Allocated), quota.Float(q.Limit)), forecast(now, q)
	}
	if q.UsualLimit != nil {
		r.Items = []cell{{Text: override(now, q)}}
	}
	r.flag(q.Limit.IsZero(), muted, "None allowed", "")
	r.flag(q.Unreadable > 0, warning, "Invalid values",
		"Objects count as 0 because a value on them cannot be read; the quota's Ready condition names one.")
	cause, exceeded := r.Cause, bad
	if q.Enforcement == v1alpha1.Warn || q.Enforcement == v1alpha1.Audit {
		// With one cause they take one place in the banner, however many they are.
		cause, exceeded = cmp.Or(cause, "It rejects nothing."), warning
		r.note(true, strings.ToLower(string(q.Enforcement))+" only")
	}
	r.flag(full.used >= nearlyFull, warning, "Nearly full", cause)
	r.flag(full.used >= 100, warning, "Full", cause)
	r.flag(full.used < 100 && full.allocated >= 100 && !q.Limit.IsZero(), warning, "Full of reservations",
		"Room is reserved for requests whose objects have not appeared. If that lasts, a later admission step is rejecting them.")
	r.flag(q.Exceeded, exceeded, "Exceeded", cause)
	r.flag(!q.Ready, bad, "Not ready", q.Cause)
	if x := q.Rejection; x != nil {
		if rejected = ago(now, x.At); !x.Short.IsZero() && now.Sub(x.At) < longestBackoff {
			r.flag(q.Ready, urgent, "Rejecting", rejection(now, q))
			r.Detail = "" // The room that the first expiry makes may not be enough.
		}
	}
	r.Cells = []cell{{"Share", share}, {"Used", used}, {"Reserved", reserved}, {"Limit", q.Limit.String()}, {"Last rejection", rejected}}
	return r
}

func override(now time.Time, q quota.Status) string {
	text := fmt.Sprintf("An override sets the limit to %s, in place of %s", &q.Limit, q.UsualLimit)
	if q.LimitUntil.IsZero() {
		return text + ". It has no end."
	}
	return fmt.Sprintf("%s, until %s (%s).", text, clock(q.LimitUntil), until(now, q.LimitUntil))
}

func rejection(now time.Time, q quota.Status) string {
	x := q.Rejection
	text := fmt.Sprintf("A request for %s was rejected at %s, and is %s too much. ", q.Text(x.Requested), clock(x.At), q.Text(x.Short))
	switch {
	case x.Reclaims:
		return text + "Reclaiming can make room for it now."
	case x.FitsAt.IsZero():
		return text + "No expiry makes room for it: delete something, or raise the limit."
	}
	return text + fmt.Sprintf("It will fit at %s (%s).", clock(x.FitsAt), until(now, x.FitsAt))
}

// forecast describes the first step that leaves room: past the limit, what expires first may make none.
func forecast(now time.Time, q quota.Status) string {
	f, excess := cmp.Or(q.Forecast, &v1alpha1.Forecast{}), q.Used.DeepCopy()
	excess.Sub(q.Limit)
	var text string
	if i := slices.IndexFunc(f.Steps, func(step v1alpha1.ForecastStep) bool { return step.Freed.Cmp(excess) > 0 }); i >= 0 {
		if text = "Expiry frees " + q.Text(f.Steps[i].Freed) + " " + until(now, f.Steps[i].At.Time); excess.Sign() >= 0 {
			text += ", which makes room"
		}
		if f.Total.Cmp(f.Steps[i].Freed) > 0 {
			text += ", and " + q.Text(f.Total) + " in all"
		}
	} else if len(f.Steps) > 0 {
		text = "Expiry frees only " + q.Text(f.Total) + ", which makes no room"
	}
	if f.Reclaimable != nil && !f.Reclaimable.IsZero() {
		text += ". " + q.Text(*f.Reclaimable) + " can be reclaimed now"
	}
	return strings.TrimPrefix(text, ". ")
}
