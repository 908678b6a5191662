package page

import (
	"fmt"
	"math"
	"time"
)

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
