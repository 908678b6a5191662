package page

import (
	"fmt"
	"math"
	"time"
)

// tone is how much attention something needs, and names its CSS class.
type tone int

const (
	good tone = iota
	muted
	warning
	bad
	// urgent looks like bad, and comes before it: requests are failing now.
	urgent
)

func (t tone) String() string { return [...]string{"good", "muted", "warning", "bad", "bad"}[t] }

type row struct {
	Cluster, Namespace, Name string
	// Notes are modes that hold whatever the label, such as a dry run.
	Notes []string

	Tone         tone
	Label, Cause string
	// Fix is a command that can be pasted.
	Fix string

	// Bar and Detail are the third column, and Cells the others.
	Bar    *bar
	Detail string
	Cells  []cell
	// Items are listed under the row, each a name and what is said of it.
	Items []cell
}

type cell struct{ Label, Text string }

func count(label string, n int) cell { return cell{label, number(n)} }

// bar is in percent of its length, which is the limit or what is allocated, whichever is more.
type bar struct{ Used, Allocated, Limit float64 }

func newBar(used, allocated, limit float64) *bar {
	if length := max(limit, allocated); length > 0 {
		return &bar{percent(used, length), percent(allocated, length), percent(limit, length)}
	}
	return &bar{Limit: 100}
}

// flag changes the label if a condition holds, unless the present one is graver.
func (r *row) flag(holds bool, t tone, label, cause string) {
	if holds && t >= r.Tone {
		r.Tone, r.Label, r.Cause, r.Fix = t, label, cause, ""
	}
}

func (r *row) note(holds bool, note string) {
	if holds {
		r.Notes = append(r.Notes, note)
	}
}

// gravestFirst orders rows by their trouble, and takes those without any for equal.
func gravestFirst(a, b row) int { return int(max(b.Tone, muted) - max(a.Tone, muted)) }

// number groups the digits of a count in threes.
func number(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

// percent keeps two decimals, which is finer than a pixel.
func percent(part, whole float64) float64 { return math.Round(part/whole*1e4) / 100 }

// roughly rounds down, so that nothing goes sooner than the page says.
func roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", max(0, d/time.Second))
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func ago(now, then time.Time) string {
	if then.IsZero() {
		return "not yet"
	}
	return roughly(now.Sub(then)) + " ago"
}

func until(now, deadline time.Time) string {
	if !deadline.After(now) {
		return "now"
	}
	return "in " + roughly(deadline.Sub(now))
}
