package config

import (
	"testing"
	"time"
)

func TestUndoIsOnByDefaultAndSettingItNeedsNoApproval(t *testing.T) {
	parse := func(top, own string) *Config {
		c, err := Parse("f", []byte(top+"\nttl: [{name: a, apiVersion: v1, kind: Secret, after: 1d"+own+"}, {name: b, preset: job}]"))
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	plain := parse("", "")
	for c, want := range map[*Config]time.Duration{plain: 96 * time.Hour, parse("undo: 0s", ""): 0, parse("undo: 0s", ", undo: 1h"): time.Hour} {
		got, before := c.Brakes()["a"], plain.Brakes()["a"]
		if c.UndoOfTTL(&c.TTL[0]) != want || c.UndoOfTTL(&c.TTL[1]) != 0 || got.Digest != before.Digest || got.Terms.Match != before.Terms.Match ||
			c.TTL[0].Undo == nil && got.Version != before.Version {
			t.Errorf("want %s and the same digests, have %s and %+v", want, c.UndoOfTTL(&c.TTL[0]), got)
		}
	}
	if _, err := Parse("f", []byte("undo: forever")); err == nil {
		t.Error("undo may be endless")
	}
}
