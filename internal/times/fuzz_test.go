package times

import (
	"testing"
)

func FuzzAWindowIsNeverEmpty(f *testing.F) {
	for _, seed := range []string{"Mon-Thu", "fri - monday", "09:00-16:00", "22:00-4:00", "0:00-24:00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var (
			days  Days
			hours Hours
		)
		if days.UnmarshalText(text) == nil && (days == 0 || days >= 1<<7) {
			t.Errorf("%q is the days %b", text, days)
		}
		if hours.UnmarshalText(text) == nil && (hours.length <= 0 || hours.length > Day || hours.from >= Day) {
			t.Errorf("%q is the hours %v", text, hours)
		}
	})
}
