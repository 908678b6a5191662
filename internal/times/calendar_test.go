package times

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func window(t *testing.T, days, hours, zone string) (w Window) {
	t.Helper()
	var err error
	if w.Zone, err = time.LoadLocation(zone); err == nil && days != "" {
		err = w.Days.UnmarshalText([]byte(days))
	}
	if err == nil && hours != "" {
		err = w.Hours.UnmarshalText([]byte(hours))
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func utc(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

// In 2026 Berlin's clocks skip from 02:00 to 03:00 on 29 March, and go back from 03:00 to 02:00 on 25 October,
// both at 01:00 UTC on a Sunday. 2 March is a Monday.
func TestTheNextOpening(t *testing.T) {
	const berlin = "Europe/Berlin"
	for name, c := range map[string]struct{ days, hours, zone, from, want string }{
		"inside":                            {"Mon-Thu", "09:00-16:00", berlin, "2026-03-02 08:00", "2026-03-02 08:00"},
		"just before":                       {"Mon-Thu", "09:00-16:00", berlin, "2026-03-02 07:59", "2026-03-02 08:00"},
		"the end is closed":                 {"Mon-Thu", "09:00-16:00", berlin, "2026-03-05 15:00", "2026-03-09 08:00"},
		"days across the week's end":        {"fri-monday", "", "", "2026-03-03 00:00", "2026-03-06 00:00"},
		"to the end of the day":             {"Mon", "23:00-24:00", "", "2026-03-02 23:59", "2026-03-02 23:59"},
		"past midnight, on the next day":    {"Sat", "22:00-04:00", "", "2026-03-08 03:59", "2026-03-08 03:59"},
		"past midnight, not on its own day": {"Sat", "22:00-04:00", "", "2026-03-07 03:00", "2026-03-07 22:00"},
		"across the spring change":          {"Mon", "09:00-16:00", berlin, "2026-03-27 12:00", "2026-03-30 07:00"},
		"across the autumn change":          {"Mon", "09:00-16:00", berlin, "2026-10-23 12:00", "2026-10-26 08:00"},
		"a start that is skipped":           {"", "02:30-04:00", berlin, "2026-03-28 12:00", "2026-03-29 01:00"},
		"a window that is skipped":          {"", "02:00-03:00", berlin, "2026-03-28 12:00", "2026-03-30 00:00"},
		"a window that is repeated":         {"", "02:00-02:30", berlin, "2026-10-25 00:30", "2026-10-25 01:00"},
		"the last day of a far leap year":   {"", "09:00-10:00", berlin, "2040-12-31 12:00", "2041-01-01 08:00"},
	} {
		if got := (Calendar{Window: window(t, c.days, c.hours, c.zone)}).Next(utc(c.from)); !got.Equal(utc(c.want)) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestNextIsTheFirstAllowedMinute(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	minutes := func(n int) time.Duration { return time.Duration(random.IntN(n)) * time.Minute }
	zones := []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"}
	changes := []string{"2026-03-28 00:00", "2026-04-03 00:00", "2026-09-05 00:00", "2026-10-02 00:00", "2026-10-24 00:00"}
	for range 300 {
		c := Calendar{Window: window(t, "", "", zones[random.IntN(len(zones))])}
		c.Window.Days, c.Window.Hours = Days(random.IntN(128)), Hours{minutes(1440), time.Minute + minutes(1440)}
		from := utc(changes[random.IntN(len(changes))]).Add(minutes(3000))
		for range random.IntN(4) {
			start := from.Add(minutes(4000) - Day)
			c.Freezes = append(c.Freezes, Freeze{start, start.Add(minutes(3000))})
		}
		want := from
		for !c.Allows(want) {
			want = want.Add(time.Minute)
		}
		if got := c.Next(from); !got.Equal(want) {
			t.Fatalf("%+v from %s: got %s, want %s", c, from, got, want)
		}
	}
}

func TestAMissedOpeningMovesTheDeadlineToTheNext(t *testing.T) {
	c := Calendar{Window: window(t, "", "09:00-10:00", ""), Freezes: []Freeze{{utc("2026-03-03 00:00"), utc("2026-03-04 09:30")}}}
	for now, want := range map[string]string{
		"2026-03-01 12:00": "2026-03-02 09:00", "2026-03-02 09:59": "2026-03-02 09:00", "2026-03-02 10:00": "2026-03-04 09:30",
	} {
		if got := c.Deadline(utc("2026-03-02 05:00"), utc(now)); !got.Equal(utc(want)) {
			t.Errorf("at %s: got %s, want %s", now, got, want)
		}
	}
}

func TestUnreadableDaysAndHoursAreRefused(t *testing.T) {
	for text := range strings.SplitSeq("9-16|09:00|09:00-09:00|24:00-01:00|09:00-24:30|09:60-10:00|9am-4pm", "|") {
		if new(Hours).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q passed as hours", text)
		}
	}
	for text := range strings.SplitSeq("Mo|Mon-|Mon,Tue|1-5|Mon-Tue-Wed", "|") {
		if new(Days).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q passed as days", text)
		}
	}
}
