// Package hourlabel reads labels that say in which hour something ended.
package hourlabel

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// HourOfDay is the layout of a label that has an hour, 0 to 23, and no date.
	HourOfDay = "15"
	// MaxUndated is the longest retention that such a label can prove: an hour
	// comes round again 23 hours after it ended, and a round has to fall in between.
	MaxUndated = 22 * time.Hour

	// comingRound is how early an undated hour counts as begun. It covers a
	// request under way, and a labeller whose clock is ahead.
	comingRound = 5 * time.Minute
	// firstYear keeps a zero time, formatted by mistake, from passing for a very old one.
	firstYear = 2000
)

var dayBeforeMonth = regexp.MustCompile(`2006[-._]?02[-._]?01`)

// Layout reads the values of one label, in UTC.
type Layout struct {
	text string
	// period is what a value stands for: an hour, or a day.
	period time.Duration
}

func (l Layout) String() string { return l.text }

func (l *Layout) UnmarshalText(text []byte) (err error) {
	*l, err = Parse(string(text))
	return err
}

// Parse takes a layout in Go's notation, with a whole date and nothing finer
// than minutes, or HourOfDay.
func Parse(text string) (Layout, error) {
	if text == HourOfDay {
		return Layout{text, time.Hour}, nil
	}
	if dayBeforeMonth.MatchString(text) {
		return Layout{}, errors.New(`in Go's notation 01 is the month and 02 the day, so this would read December 1 as January 12; write "2006-01-02"`)
	}
	// An afternoon, so that a 12-hour clock without AM or PM does not read back.
	probe := time.Date(2031, time.November, 23, 19, 47, 38, 0, time.UTC)
	value := probe.Format(text)
	if len(validation.IsValidLabelValue(value)) > 0 {
		return Layout{}, fmt.Errorf("the layout gives %q, which no label can hold; use letters, digits, and - _ . between them", value)
	}
	read, err := time.Parse(text, value)
	switch {
	case err == nil && (read.Equal(probe.Truncate(time.Hour)) || read.Equal(probe.Truncate(time.Minute))):
		return Layout{text, time.Hour}, nil
	case err == nil && read.Equal(probe.Truncate(24*time.Hour)):
		return Layout{text, 24 * time.Hour}, nil
	case err == nil && read.Equal(probe):
		return Layout{}, errors.New("a sweep selects by label value, and with seconds each object has its own; use a ttl rule")
	}
	return Layout{}, errors.New(`write the layout in Go's notation, with a whole date and a 24-hour clock, ` +
		`such as "2006-01-02.15"; or "15" for an hour with no date`)
}

// Proves reports whether a value can ever show that a retention has passed.
func (l Layout) Proves(retention time.Duration) bool {
	return l.text != HourOfDay || retention <= MaxUndated
}

// Window is how long each value stays due at a stretch. It reports false if values stay due for good.
func (l Layout) Window(retention time.Duration) (time.Duration, bool) {
	return 23*time.Hour - comingRound - retention, l.text == HourOfDay
}

// End returns the latest moment that a value can stand for: the end of its hour,
// or of its day. It reports false for a value that the layout would not have written.
func (l Layout) End(value string, now time.Time) (time.Time, bool) {
	if l.text == HourOfDay {
		return undatedEnd(value, now)
	}
	t, err := time.Parse(l.text, value)
	if err != nil || t.Location() != time.UTC || t.Format(l.text) != value || t.Year() < firstYear {
		return time.Time{}, false
	}
	// Minutes are ignored, since labellers round them down by steps that we cannot know.
	return t.Truncate(l.period).Add(l.period), true
}

func undatedEnd(value string, now time.Time) (time.Time, bool) {
	hour, err := strconv.Atoi(value)
	if err != nil || hour < 0 || hour > 23 || value != strconv.Itoa(hour) && value != fmt.Sprintf("%02d", hour) {
		return time.Time{}, false
	}
	horizon := now.Add(comingRound)
	start := horizon.Truncate(24 * time.Hour).Add(time.Duration(hour) * time.Hour)
	if start.After(horizon) {
		start = start.Add(-24 * time.Hour)
	}
	return start.Add(time.Hour), true
}

// Due reports whether whatever has this value is provably older than retention.
func (l Layout) Due(value string, retention time.Duration, now time.Time) bool {
	end, ok := l.End(value, now)
	return ok && now.Sub(end) >= retention
}
