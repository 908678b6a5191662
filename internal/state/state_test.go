package state

import (
	"fmt"
	"maps"
	"os"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

func TestAStateOfVersion1OpensWholeAndIsWrittenBackTheSame(t *testing.T) {
	text, err := os.ReadFile("testdata/state-v1.yaml")
	data := map[string]string{"ofALaterRelease": "stays"}
	if err == nil {
		err = yaml.Unmarshal(text, &data)
	}
	if err != nil {
		t.Fatal(err)
	}
	s, err := parseState(data)
	if err != nil {
		t.Fatal(err)
	}
	const want = `[all rules are paused since 2026-12-25T09:05:00Z ("incident 42")] [a change made more than 100 objects overdue at once (150 are waiting)]`
	if got := fmt.Sprint(s.PausesAt(time.Date(2026, 12, 25, 11, 0, 0, 0, time.UTC)), s.Standing()); got != want {
		t.Errorf("got %s", got)
	}
	if written := s.over(map[string]string{"ofALaterRelease": "stays", "checking": data["checking"]}); !maps.Equal(written, data) {
		t.Errorf("it is written as %q", written)
	}
}

func TestWhatTheKeyPausedMeans(t *testing.T) {
	for value, want := range map[string]int{"true": 1, "True\n": 1, "yes": 1, "ture": 1, "false": 0, "FALSE\n": 0, "": 0} {
		for _, pauses := range []string{"[]", `[{"reason":"by the command"}]`} {
			if s, err := parseState(map[string]string{"paused": value, "pauses": pauses}); err != nil || len(s.Pauses) != want {
				t.Errorf("%q with %s gives %v, %v", value, pauses, s, err)
			}
		}
	}
}

func TestAPauseWithAnEndDoesNotShortenOneWithout(t *testing.T) {
	s, now := &State{}, time.Now()
	s.Pause(Pause{Reason: "incident"})
	s.Pause(Pause{Until: now.Add(time.Hour)})
	if len(s.PausesAt(now.Add(2*time.Hour))) != 1 {
		t.Errorf("the pauses are %v", s.Pauses)
	}
	if s.Resume(""); len(s.Pauses) > 0 {
		t.Errorf("resuming leaves %v", s.Pauses)
	}
}

func TestADamagedStateIsRefused(t *testing.T) {
	for _, data := range []map[string]string{
		{"version": "2"}, {"version": ""}, {"halts": ""}, {"halts": "{}"}, {"halts": `[{"rule":"a","dig`}, {"halts": `[{"rule":"a"}]`},
		{"halts": "[null]"}, {"pauses": `[{"until":"tomorrow"}]`}, {"accepted": "[]"},
		{"names": "a", "pauses": "[]"}, {"names": "a", "halts": "[]"}, {"names": "a", "pauses": "[]", "halts": "null"},
	} {
		if _, err := parseState(data); err == nil {
			t.Errorf("%q was accepted", data)
		}
	}
}
