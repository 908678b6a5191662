package config

import (
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/times"
)

// Window is the times of the week at which a rule may delete.
type Window struct {
	Days     []times.Days `yaml:"days"`
	Hours    times.Hours  `yaml:"hours"`
	TimeZone TimeZone     `yaml:"timeZone"`
}

func (*Window) validate(v validator) {
	if len(v.given("days", "hours")) == 0 {
		v.fail("", `is always open; give it days or hours, as in {days: [Mon-Thu], hours: "09:00-16:00"}`)
	}
}

// Weekly is always open for a nil window.
func (w *Window) Weekly() (weekly times.Window) {
	if w != nil {
		weekly.Hours, weekly.Zone = w.Hours, w.TimeZone.Location
		for _, days := range w.Days {
			weekly.Days |= days
		}
	}
	return weekly
}

type TimeZone struct{ *time.Location }

func (z *TimeZone) UnmarshalText(text []byte) (err error) {
	// "Local" would be one zone for the daemon and another for whoever runs plan.
	if z.Location, err = time.LoadLocation(string(text)); err != nil || z.Location == time.Local {
		return errors.New("it is not a time zone; write one such as Europe/Berlin or UTC")
	}
	return nil
}

// Freeze is a time in which no rule deletes.
type Freeze struct {
	From  Time `yaml:"from"`
	Until Time `yaml:"until"`
}

func (f *Freeze) validate(v validator) {
	switch {
	case !v.has("from") || !v.has("until"):
		v.fail("", "needs both ends, as in {from: 2026-12-20, until: 2027-01-04}")
	case !time.Time(f.Until).After(time.Time(f.From)):
		v.fail("until", "must be later than from; a date means the start of that day, so for one day write the next")
	}
}

// Time is a time as people type it, in UTC.
type Time time.Time

func (m *Time) UnmarshalText(text []byte) error {
	parsed, err := times.ParseTime(string(text))
	*m = Time(parsed)
	return err
}

func (m Time) String() string { return time.Time(m).Format(time.RFC3339Nano) }

func (c *Config) Frozen() (freezes []times.Freeze) {
	for _, f := range c.Freezes {
		freezes = append(freezes, times.Freeze{From: time.Time(f.From), Until: time.Time(f.Until)})
	}
	return freezes
}
