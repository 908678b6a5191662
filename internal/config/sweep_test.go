package config

import (
	"strings"
	"testing"
)

// expectRefusals parses each text, and wants the error that it maps to.
func expectRefusals(t *testing.T, prefix, suffix string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if _, err := Parse("test.yaml", []byte(prefix+text+suffix)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestASweepThatCouldDeleteTooMuchIsRefused(t *testing.T) {
	const flyte = "preset: flyteworkflow, "
	expectRefusals(t, "sweeps: [{name: s, ", "}]", map[string]string{
		"after: 1h":                                                     "kind: is missing",
		"after: 1h, apiVersion: v1, kind: Pod":                          "since: is missing",
		`after: 1h, apiVersion: v1, kind: "*"`:                          "is not a kind",
		"preset: flyte, after: 1h":                                      "flyteworkflow",
		flyte + "every: 1h":                                             "after: is missing",
		flyte + "after: 1h, kind: Pod":                                  "supplies it",
		flyte + "after: 1h, apiVersion: v1":                             "is for flyte.lyft.com",
		flyte + "after: 1h, every: 0s":                                  "1s or more",
		flyte + "after: 1h, runOn: node":                                "one node",
		flyte + "after: 1h, namespaces: []":                             "is empty",
		flyte + "after: 1h, since: {label: a}":                          "layout: is missing",
		flyte + "after: 1h, since: {label: a, layout: 2006-02-01}":      "01 is the month",
		flyte + "after: 1h, gracePeriodSeconds: -1":                     "0 or more",
		flyte + `after: 23h, since: {label: hour-of-day, layout: "15"}`: "cannot prove that 23h have passed",
	})
}

func TestTheFlytePresetKeepsItsSelectorUnderAnother(t *testing.T) {
	c, err := Parse("test.yaml", []byte("sweeps: [{name: s, preset: flyteworkflow, after: 30d, selector: team=a}]"))
	if err != nil {
		t.Fatal(err)
	}
	if s := c.Sweeps[0]; s.Selector.String() != "team=a,termination-status=terminated" || *s.GracePeriodSeconds != 0 || s.Off() {
		t.Errorf("got %+v", s)
	}
}

func TestRoundsThatCanMissAnUndatedHourGetAWarning(t *testing.T) {
	for every, want := range map[string]int{"55m": 0, "1h": 1} {
		c, err := Parse("test.yaml", []byte(`sweeps: [{name: s, preset: flyteworkflow, since: {label: h, layout: "15"}, after: 22h, every: `+every+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		if len(c.Warnings) != want {
			t.Errorf("every %s: the warnings are %v", every, c.Warnings)
		}
	}
}
