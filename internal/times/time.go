// Package times reads and writes durations and times as people type them, and says when deleting is allowed.
//
// Its errors give the reason and the fix but not the value, which may come from a Secret.
package times

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

var (
	// Fractions of a second are accepted after any seconds field.
	timeLayouts = []string{
		"2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00",
		"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02",
	}
	dayAndMonthFirst = regexp.MustCompile(`^\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b`)
)

// ParseTime reads RFC 3339, also with a space for the T. A time with no offset, or a bare date, is UTC.
func ParseTime(text string) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if dayAndMonthFirst.MatchString(text) {
		return time.Time{}, errors.New("day and month are ambiguous; write the year first, as in 2026-12-31")
	}
	text = strings.Replace(strings.TrimSuffix(text, " UTC"), " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return Plausible(t)
		}
	}
	return time.Time{}, errors.New("it is not a time; write one like 2026-12-31T18:00:00Z, 2026-12-31 18:00 or 2026-12-31")
}

// Plausible returns t in UTC, but refuses the placeholders that programs write for "not set", such
// as year 1 and the start of 1970: taken as times they would make an object overdue.
func Plausible(t time.Time) (time.Time, error) {
	if t.UTC().Year() <= 1970 {
		return time.Time{}, errors.New("it is before 1971, which usually means unset; write a real time")
	}
	return t.UTC(), nil
}

// CheckLayout refuses a Go time layout that does not carry a whole date.
func CheckLayout(layout string) error {
	sample := time.Date(2031, 11, 23, 0, 0, 0, 0, time.UTC)
	read, err := time.Parse(layout, sample.Format(layout))
	if err != nil || !read.Equal(sample) {
		return errors.New(`it does not hold a year, month and day; write Go's reference time in your format, such as "2006-01-02.15"`)
	}
	return nil
}

// Resolution is the length of the period that one value in a checked layout stands for: an hour
// for "2006-01-02.15". It is 0 for a layout with seconds, the precision of Kubernetes' own times.
func Resolution(layout string) time.Duration {
	sample := time.Date(2031, 11, 23, 23, 59, 59, 0, time.UTC)
	read, _ := time.Parse(layout, sample.Format(layout))
	if read.Equal(sample) {
		return 0
	}
	return sample.Sub(read) + time.Second
}

func Earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
