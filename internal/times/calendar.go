package times

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.
)

// Freeze is a time in which nothing is deleted. It includes From, and not Until.
type Freeze struct{ From, Until time.Time }

func (f Freeze) covers(t time.Time) bool { return !t.Before(f.From) && t.Before(f.Until) }

// Calendar is the times at which one rule may delete. The zero value allows all of them.
type Calendar struct {
	Window  Window
	Freezes []Freeze
}

func (c Calendar) Frozen(t time.Time) bool {
	return slices.ContainsFunc(c.Freezes, func(f Freeze) bool { return f.covers(t) })
}

func (c Calendar) Allows(t time.Time) bool { return c.Window.open(t) && !c.Frozen(t) }

// Next returns the first allowed time that is not before t.
func (c Calendar) Next(t time.Time) time.Time {
	for !c.Allows(t) {
		t = c.Window.next(t)
		for _, f := range c.Freezes {
			if f.covers(t) {
				t = f.Until
			}
		}
	}
	return t
}

// Deadline returns when an object goes whose TTL ends at expiry. One that is still there after
// its opening has closed waits for the next.
func (c Calendar) Deadline(expiry, now time.Time) time.Time {
	if expiry.Before(now) && !c.Allows(now) {
		expiry = now
	}
	return c.Next(expiry)
}

// Awaited names what a deadline was moved for, which Deadline has returned.
func (c Calendar) Awaited(deadline time.Time) string {
	if c.Frozen(deadline.Add(-time.Nanosecond)) {
		return "the end of a freeze"
	}
	if len(c.Freezes) > 0 {
		return "the rule's next window outside a freeze"
	}
	return "the rule's window"
}

// Window is some hours of some days of the week, as a clock on the wall in its zone shows them. So an hour that
// daylight saving skips is never open, and one that it repeats is open twice. The zero value is always open.
type Window struct {
	// Days are those on which it opens; it may close on the next.
	Days  Days
	Hours Hours
	// Zone is UTC when nil.
	Zone *time.Location
}

// wall returns the weekday and the time of day that the clock shows at t.
func (w Window) wall(t time.Time) (time.Weekday, time.Duration) {
	t = t.In(cmp.Or(w.Zone, time.UTC))
	hour, minute, second := t.Clock()
	return t.Weekday(), time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(t.Nanosecond())
}

func (w Window) open(t time.Time) bool {
	if w == (Window{}) {
		return true
	}
	weekday, clock := w.wall(t)
	if clock < w.Hours.from {
		weekday, clock = weekday+6, clock+Day
	}
	return w.Days.has(weekday) && clock < w.Hours.from+cmp.Or(w.Hours.length, Day)
}

// next returns the first open time that is not before t.
func (w Window) next(t time.Time) time.Time {
	for !w.open(t) {
		_, clock := w.wall(t)
		wait := w.Hours.from - clock
		if wait <= 0 {
			wait += Day
		}
		// The wait was worked out for the zone's present offset, so it holds only for as long as that does.
		if _, change := t.In(cmp.Or(w.Zone, time.UTC)).ZoneBounds(); change.After(t) {
			wait = min(wait, change.Sub(t))
		}
		t = t.Add(wait)
	}
	return t
}

// Days is a set of weekdays, a bit for each. The zero value is all of them.
type Days uint8

func (d Days) has(weekday time.Weekday) bool { return d == 0 || d&(1<<(weekday%7)) != 0 }

// UnmarshalText reads a day, or a range such as Mon-Thu or Fri-Mon.
func (d *Days) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), "-")
	if !isRange {
		to = from
	}
	first, last := weekday(from), weekday(to)
	if first < 0 || last < 0 {
		return errors.New("it is not a day; write one day or range for each item, as in [Mon-Thu, Sat]")
	}
	for *d = 1 << last; first != last; first = (first + 1) % 7 {
		*d |= 1 << first
	}
	return nil
}

// weekday is -1 for an unknown name.
func weekday(name string) time.Weekday {
	name = strings.TrimSpace(name)
	for d := range time.Weekday(7) {
		if strings.EqualFold(name, d.String()) || strings.EqualFold(name, d.String()[:3]) {
			return d
		}
	}
	return -1
}

// Hours is a part of a day, which may run past midnight. The zero value is the whole day.
type Hours struct{ from, length time.Duration }

var hours = regexp.MustCompile(`^([01]?\d|2[0-3]):([0-5]\d) *- *(?:([01]?\d|2[0-3]):([0-5]\d)|(24):00)$`)

// UnmarshalText reads a range such as 09:00-16:00, which does not include its end.
func (h *Hours) UnmarshalText(text []byte) error {
	match := hours.FindStringSubmatch(string(text))
	if match == nil {
		return errors.New(`it is not a range of hours; write one such as "09:00-16:00" or "22:00-04:00"`)
	}
	part := func(i int, unit time.Duration) time.Duration {
		n, _ := strconv.Atoi(match[i]) // A part that is absent is 0.
		return time.Duration(n) * unit
	}
	h.from = part(1, time.Hour) + part(2, time.Minute)
	h.length = part(3, time.Hour) + part(4, time.Minute) + part(5, time.Hour) - h.from
	if h.length == 0 {
		return errors.New("it ends when it starts, so the window would never open; for whole days leave hours out")
	}
	if h.length < 0 {
		h.length += Day
	}
	return nil
}
