package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota"
)

// nearlyFull is the percentage of its limit at which a quota alerts.
const nearlyFull = 90

type quotaRow struct {
	status
	// Used and Reserved are empty while the count is unknown.
	Used, Reserved, Limit string
	Forecast              string
	// Denied counts this replica's refusals.
	Denied int
	// pressure orders the rows: the share that is allocated, which is all of a limit of 0.
	pressure float64
	// Share is the percentage of the limit that is used, rounded down. It is -1 with no count, or a limit of 0.
	Share float64
	// These are percentages of the bar, which is as long as the limit or what is allocated, whichever is more.
	UsedEnd, AllocatedEnd, LimitAt float64
}

// quotaRows puts the fullest first.
func quotaRows(s Input) []quotaRow {
	denied := map[[4]string]int{}
	for _, snapshot := range s.Quota {
		for _, a := range snapshot.Admissions {
			denied[[4]string{a.Cluster, a.Namespace, a.Name, a.Group}] += int(a.ByResult["denied"])
		}
	}
	rows := convert(s.Quotas(), func(q quota.Status) quotaRow {
		row := newQuotaRow(s.Now, q)
		row.Denied = denied[[4]string{q.Cluster, q.Namespace, q.Name, q.Group}]
		return row
	})
	slices.SortStableFunc(rows, func(a, b quotaRow) int { return cmp.Compare(b.pressure, a.pressure) })
	return rows
}

func newQuotaRow(now time.Time, q quota.Status) quotaRow {
	row := quotaRow{status: newStatus(q.Cluster, q.Name, "Has room"), Limit: q.Limit.String(), Share: -1, pressure: -1, LimitAt: 100}
	if q.Namespace != "" {
		row.Scope += q.Namespace + "/"
	}
	if q.Group != "" {
		row.Name += " for " + q.Group
	}
	row.note(q.Namespace == "", "global")
	lenient := q.Enforcement == v1alpha1.Warn || q.Enforcement == v1alpha1.Audit
	row.note(lenient, strings.ToLower(string(q.Enforcement))+" only")
	row.note(!q.LimitUntil.IsZero(), "its limit is an override that ends "+until(now, q.LimitUntil))
	if q.Usage != nil {
		row.measure(q)
	}
	if f := q.Forecast; f != nil && q.Usage != nil {
		var sentences []string
		if len(f.Steps) > 0 {
			excess := q.Used.DeepCopy()
			excess.Sub(q.Limit)
			sentences = append(sentences, forecast(now, f, excess))
		}
		if f.Reclaimable != nil && !f.Reclaimable.IsZero() {
			sentences = append(sentences, fmt.Sprintf("%s can be reclaimed now", f.Reclaimable))
		}
		row.Forecast = strings.Join(sentences, ". ")
	}
	row.flag(q.Limit.IsZero(), muted, "None allowed", "")
	row.flag(q.Unreadable > 0, warning, "Invalid values", "Objects count as 0 because a value on them cannot be read; the quota's Ready condition names one.")
	row.flag(row.Share >= nearlyFull, warning, "Nearly full", row.Cause)
	row.flag(row.Share >= 100, warning, "Full", row.Cause)
	row.flag(row.Share < 100 && row.pressure >= 100 && !q.Limit.IsZero(), warning, "Full of reservations",
		"Room is reserved for requests whose objects have not appeared. If that lasts, a later admission step is rejecting them.")
	if row.flag(q.Exceeded, warning, "Exceeded", row.Cause); q.Exceeded && !lenient {
		row.Tone = bad
	}
	row.flag(!q.Ready, bad, "Not ready", q.Cause)
	return row
}

// forecast describes the first step that leaves room: past the limit, what expires first may make none.
func forecast(now time.Time, f *v1alpha1.Forecast, excess resource.Quantity) string {
	room := slices.IndexFunc(f.Steps, func(step v1alpha1.ForecastStep) bool { return step.Freed.Cmp(excess) > 0 })
	if room < 0 {
		return fmt.Sprintf("Expiry frees only %s, which makes no room", &f.Total)
	}
	step := &f.Steps[room]
	text := fmt.Sprintf("Expiry frees %s %s", &step.Freed, until(now, step.At.Time))
	if excess.Sign() >= 0 {
		text += ", which makes room"
	}
	if f.Total.Cmp(step.Freed) > 0 {
		text += fmt.Sprintf(", and %s in all", &f.Total)
	}
	return text
}

// like writes an amount in the unit of its limit, if it is a long number of bytes.
func like(limit, amount resource.Quantity) string {
	text, unit := amount.String(), strings.TrimLeft(limit.String(), "0123456789")
	if !strings.HasSuffix(unit, "i") || len(text) <= len("1023Gi") {
		return text
	}
	return fmt.Sprintf("%.2f%s", quota.Float(amount)/quota.Float(resource.MustParse("1"+unit)), unit)
}

func (row *quotaRow) measure(q quota.Status) {
	row.Used, row.Reserved = like(q.Limit, q.Used), like(q.Limit, q.Reserved)
	used, allocated, limit := quota.Float(q.Used), quota.Float(q.Allocated), quota.Float(q.Limit)
	if limit > 0 {
		// The addend keeps 0.29 of 1 from being 28%.
		row.Share = math.Floor(100*used/limit + 1e-9)
		row.pressure = 100*allocated/limit + 1e-9
	} else {
		row.pressure = 100
	}
	if length := max(limit, allocated); length > 0 {
		row.UsedEnd, row.AllocatedEnd, row.LimitAt = percent(used, length), percent(allocated, length), percent(limit, length)
	}
}
