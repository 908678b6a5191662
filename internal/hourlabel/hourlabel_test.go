package hourlabel

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

const flyte = "2006-01-02.15"

func mustParse(t *testing.T, text string) Layout {
	t.Helper()
	l, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestOnlyValuesThatAreProvablyOldAreDue(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 30, 0, 0, time.UTC)
	for _, c := range []struct {
		layout, value string
		after         time.Duration
		due           bool
	}{
		{flyte, "2026-03-01.10", 90 * time.Minute, true},
		{flyte, "2026-03-01.10", 90*time.Minute + 1, false},
		{flyte, "2026-03-01.12", time.Second, false},
		{flyte, "2026-02-28.12", 23 * time.Hour, true},
		{flyte, "2026-02-28.13", 23 * time.Hour, false},
		{flyte, "2025-03-01.11", 365 * 24 * time.Hour, true},
		{flyte, "2027-01-01.00", time.Second, false},
		{flyte, "", time.Second, false},
		{flyte, "2026-02-30.01", time.Second, false},
		{flyte, "2026-01-01.5", time.Second, false},
		{flyte, "2026-01-01.24", time.Second, false},
		{flyte, "2026-01-01.05x", time.Second, false},
		{flyte, "0001-01-01.00", time.Second, false},
		{flyte, "1970-01-01.00", time.Second, false},
		{"2006-01-02", "2026-02-28", 12 * time.Hour, true},
		{"2006-01-02", "2026-02-28", 13 * time.Hour, false},
		{"2006-01-02T15_04", "2026-03-01T12_05", time.Minute, false},
		{"2006-01-02T15_04", "2026-03-01T11_55", 30 * time.Minute, true},
		{"2006-01-02.15.MST", "2026-03-01.05.UTC", time.Hour, true},
		{"2006-01-02.15.MST", "2026-03-01.05.PST", time.Hour, false},
		{HourOfDay, "9", 2 * time.Hour, true},
		{HourOfDay, "09", 2 * time.Hour, true},
		{HourOfDay, "10", 2 * time.Hour, false},
		{HourOfDay, "12", time.Second, false},
		{HourOfDay, "13", MaxUndated, true},
		{HourOfDay, "14", MaxUndated, false},
		{HourOfDay, "24", time.Second, false},
		{HourOfDay, "-1", time.Second, false},
		{HourOfDay, "009", time.Second, false},
		{HourOfDay, "", time.Second, false},
	} {
		if got := mustParse(t, c.layout).Due(c.value, c.after, now); got != c.due {
			t.Errorf("%q in %q after %s: due is %t, want %t", c.value, c.layout, c.after, got, c.due)
		}
	}
}

func TestAnUndatedHourThatIsAboutToComeRoundIsNotDue(t *testing.T) {
	now := time.Date(2026, 3, 1, 23, 59, 59, 0, time.UTC)
	if mustParse(t, HourOfDay).Due("0", time.Hour, now) {
		t.Error("a request sent now could delete what ends a second later")
	}
}

func TestNothingIsEarlyAndADatedLabelIsAtMostAnHourLate(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	dated, undated := mustParse(t, flyte), mustParse(t, HourOfDay)
	for range 100_000 {
		now := time.Unix(1_700_000_000+random.Int64N(200_000_000), 0).In(time.FixedZone("", 1800*(random.IntN(48)-24)))
		age := time.Duration(random.Int64N(int64(72 * time.Hour)))
		after := time.Duration(1 + random.Int64N(int64(48*time.Hour)))
		ended := now.Add(-age).UTC()

		due := dated.Due(ended.Format(flyte), after, now)
		if due && age < after || !due && age >= after+time.Hour {
			t.Fatalf("ended %s, after %s, now %s: due is %t", ended, after, now, due)
		}
		if undated.Due(strconv.Itoa(ended.Hour()), after, now) && age < after {
			t.Fatalf("ended %s, after %s, now %s: the undated hour is due early", ended, after, now)
		}
	}
}

func TestEveryUndatedHourFallsDueUnderTheLongestRetention(t *testing.T) {
	l := mustParse(t, HourOfDay)
	if !l.Proves(MaxUndated) || l.Proves(MaxUndated+1) || !mustParse(t, flyte).Proves(1000*time.Hour) {
		t.Error("only an undated label has a longest retention")
	}
	due := map[int]bool{}
	for round := range 48 {
		now := time.Date(2026, 3, 1, 0, 27+30*round, 0, 0, time.UTC)
		for hour := range 24 {
			if l.Due(strconv.Itoa(hour), MaxUndated, now) {
				due[hour] = true
			}
		}
	}
	if len(due) != 24 {
		t.Errorf("a day of half-hourly rounds found only %v", due)
	}
}

func TestALayoutThatCannotDateAnObjectIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "Go's notation",
		"YYYY-MM-DD.HH":       "Go's notation",
		"01-02.15":            "Go's notation",
		"2006-01":             "Go's notation",
		"2006-01-02.03":       "24-hour",
		"2006-01-02T15:04":    "no label can hold",
		"2006-01-02.15.04.05": "ttl rule",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
