package plan

import (
	"maps"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func job(name string, hours int) Item {
	state := Scheduled
	if hours <= 0 {
		state = Due
	}
	return Item{Rule: "jobs", Kind: "Job", Namespace: "etl", Name: name, State: state, Deadline: noon.Add(time.Duration(hours) * time.Hour), Reason: "why"}
}

func TestTheTableShowsWhatGoesWithinTheHorizon(t *testing.T) {
	bad := Item{Rule: "jobs", Kind: "Job", Namespace: "etl", Name: "bad", State: Invalid, Reason: "a\x1b[2J\nb"}
	var out strings.Builder
	if err := New(noon, noon.Add(24*time.Hour), []string{"jobs", "idle"}, []Item{bad, job("far", 25), job("soon", 2), job("late", -1)}).WriteTable(&out); err != nil {
		t.Fatal(err)
	}
	want := `WHEN     DEADLINE              RULE  KIND  NAMESPACE  NAME  WHY
due      2026-03-01T11:00:00Z  jobs  Job   etl        late  why
in 2h    2026-03-01T14:00:00Z  jobs  Job   etl        soon  why
invalid  -                     jobs  Job   etl        bad   a [2J b

RULE  DUE  SCHEDULED  HELD  INVALID  WAITING  MATCHED
jobs  1    1          0     1        0        4
idle  0    0          0     0        0        0
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

func TestCompareKeepsOnlyWhatChanges(t *testing.T) {
	dry := func(item Item) Item { item.DryRun = true; return item }
	old := New(noon, time.Time{}, nil, []Item{
		job("same", 1), job("due either way", -5), job("dropped", 1), job("sooner", 5), job("later", 1), dry(job("armed", 1)), job("disarmed", 1),
	})
	p := New(noon, time.Time{}, nil, []Item{
		job("same", 1), job("due either way", -1), job("added", 1), job("sooner", -1), job("later", 5), job("armed", 1), dry(job("disarmed", 1)),
	})
	p.Compare(old)
	got := map[string]Change{}
	for _, item := range p.Items {
		got[item.Name] = item.Change
	}
	want := map[string]Change{"added": NewlyDeleted, "armed": NewlyDeleted, "dropped": Spared, "disarmed": Spared, "sooner": Sooner, "later": Later}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestWhatMayBeReclaimedIsWithinTheHorizonAndIsAChange(t *testing.T) {
	now := time.Unix(0, 0)
	kept := Item{Name: "a", State: Scheduled, Deadline: now.Add(24 * time.Hour)}
	early := kept
	early.Reclaimable = now.Add(time.Minute)
	if p := New(now, now.Add(time.Hour), nil, []Item{kept, early}); len(p.Items) != 1 {
		t.Errorf("within the hour: %+v", p.Items)
	}
	for was, changes := range map[*Item]int{&kept: 1, &early: 0} {
		p := New(now, time.Time{}, nil, []Item{early})
		if p.Compare(New(now, time.Time{}, nil, []Item{*was})); len(p.Items) != changes || changes > 0 && p.Items[0].Change != MayGoSooner {
			t.Errorf("against %+v: %+v", was, p.Items)
		}
	}
}
