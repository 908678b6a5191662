package state

import (
	"maps"
	"testing"
)

func FuzzAStateThatOpensCanBeWrittenAndOpenedAgain(f *testing.F) {
	f.Add("true", `[{"rule":"a"}]`, `[{"rule":"a","digest":"d","since":"2026-03-01T00:00:00Z"}]`, `{"":{"a":{"rules":"0a1b"}}}`)
	f.Fuzz(func(t *testing.T, paused, pauses, halts, tenancies string) {
		s, err := parseState(map[string]string{
			"version": stateVersion, "paused": paused, "pauses": pauses, "halts": halts, "expiryRules": tenancies,
		})
		if err != nil {
			return
		}
		written := s.over(nil)
		if again, err := parseState(written); err != nil || !maps.Equal(again.over(nil), written) {
			t.Errorf("%v opens as %+v: %v", written, again, err)
		}
	})
}
