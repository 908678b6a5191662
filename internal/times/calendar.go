package times

import (
	"slices"
	"time"
)

// Freeze is a time in which nothing is deleted. It includes From, and not Until.
type Freeze struct{ From, Until time.Time }

func (f Freeze) covers(t time.Time) bool { return !t.Before(f.From) && t.Before(f.Until) }

// Calendar is the times at which one rule may delete. The zero value allows all of them.
type Calendar struct {
	Window  Window
	Freezes []Freeze
}

// Frozen reports whether a freeze covers t.
func (c Calendar) Frozen(t time.Time) bool {
	return slices.ContainsFunc(c.Freezes, func(f Freeze) bool { return f.covers(t) })
}

// Allows reports whether a deletion may be sent at t.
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
