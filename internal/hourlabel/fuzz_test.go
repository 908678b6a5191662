package hourlabel

import (
	"testing"
	"time"
)

func FuzzNoValueIsDueWhileItIsBeingWritten(f *testing.F) {
	for _, seed := range []string{HourOfDay, "2006-01-02.15", "20060102", "2006-01-02T1504"} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(seconds/4) * time.Second)
		if layout, err := Parse(text); err == nil && layout.Due(now.Format(text), time.Minute, now) {
			t.Errorf("%q is due at %s", now.Format(text), now)
		}
	})
}
