package times

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

var durations = map[string]time.Duration{
	"90s": 90 * time.Second, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour, "7D": Week, "2 weeks": 2 * Week,
	"0s": 0, "0": 0, "forever": Forever, " Forever\n": Forever, "1h 30m": 90 * time.Minute, "1H": time.Hour,
	"500ms": 500 * time.Millisecond, ".5h": 30 * time.Minute, "1 day 2 hours": 26 * time.Hour, "+5m": 5 * time.Minute,
	"010m": 10 * time.Minute, "5 MIN": 5 * time.Minute, "0.1ns": 1,
}

func TestDurationsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range durations {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestDoubtfulDurationsAreRefusedWithTheReason(t *testing.T) {
	for text, reason := range map[string]string{
		"": "not a duration", "30": "no unit", "1h30": "no unit", "1M": "months or minutes", "-1h": "negative",
		"1y2d": "no fixed length", "3 months": "no fixed length", "99999999999d": "292 years", "106752d": "292 years",
		"1h later": "not a duration", "1hx": "trailing text", "1,5d": "not a duration", "1e3s": "trailing text",
		"1h-5m": "not a duration", "d": "not a duration", "never": "not a duration", "1 000s": "not a duration",
	} {
		if got, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q gave %v, %v; want an error about %q", text, got, err, reason)
		}
	}
}

func TestEveryDurationOfGoIsReadTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		d := time.Duration(random.Int64N(int64(Forever)) >> random.IntN(60))
		for _, text := range []string{d.String(), FormatDuration(d)} {
			if got, err := ParseDuration(text); got != d || err != nil {
				t.Fatalf("%q gave %v, %v; want %v", text, got, err, d)
			}
		}
	}
}

var timeTexts = map[string]string{
	"2026-12-31T18:00:00Z": "2026-12-31T18:00:00Z", "2026-12-31T18:00:00+05:30": "2026-12-31T12:30:00Z",
	"2026-12-31 18:00": "2026-12-31T18:00:00Z", "2026-12-31": "2026-12-31T00:00:00Z",
	"2026-12-31t18:00:00.5z": "2026-12-31T18:00:00.5Z", "2026-12-31 18:00:00-0100": "2026-12-31T19:00:00Z",
	" 2026-12-31 18:00:01 UTC\n": "2026-12-31T18:00:01Z",
}

func TestTimesWithoutAnOffsetAreUTC(t *testing.T) {
	for text, want := range timeTexts {
		if got, err := ParseTime(text); got.Format(time.RFC3339Nano) != want || err != nil {
			t.Errorf("%q gave %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestDoubtfulTimesAreRefusedWithTheReason(t *testing.T) {
	for text, reason := range map[string]string{
		"01/02/2027": "ambiguous", "1.2.27": "ambiguous", "2026-02-30": "not a time", "tomorrow": "not a time", "": "not a time",
		"1798761600": "not a time", "2026-12-31 18:00 CET": "not a time", "0001-01-01T00:00:00Z": "unset", "1970-01-01T00:00:00Z": "unset",
	} {
		if got, err := ParseTime(text); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q gave %v, %v; want an error about %q", text, got, err, reason)
		}
	}
}

func TestALayoutStandsForItsWholePeriod(t *testing.T) {
	for layout, want := range map[string]time.Duration{
		"2006-01-02": Day, "2006-01-02.15": time.Hour, "20060102T1504": time.Minute, "2006-01-02T150405Z": 0,
	} {
		if err := CheckLayout(layout); err != nil || Resolution(layout) != want {
			t.Errorf("%q gave %v, %v; want %v", layout, Resolution(layout), err, want)
		}
	}
	for _, layout := range []string{"15", "2006-01", "01-02", "YYYY-MM-DD", "%Y-%m-%d"} {
		if CheckLayout(layout) == nil {
			t.Errorf("%q was accepted, though it has no date", layout)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if again, err := ParseDuration(FormatDuration(d)); d < 0 || again != d || err != nil {
			t.Errorf("%q gave %v, which reads back as %v, %v", text, d, again, err)
		}
		// Go computes fractions in floating point, so it may differ in the last digits.
		if theirs, err := time.ParseDuration(text); err == nil && (d-theirs).Abs() > time.Microsecond {
			t.Errorf("%q gave %v, and Go reads it as %v", text, d, theirs)
		}
	})
}

func FuzzParseTime(f *testing.F) {
	for text := range timeTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseTime(text)
		if theirs, theirErr := time.Parse(time.RFC3339, text); theirErr == nil && theirs.UTC().Year() > 1970 && !got.Equal(theirs) {
			t.Errorf("%q gave %v, %v; RFC 3339 reads it as %v", text, got, err, theirs)
		}
		if err == nil && got.Year() <= 1970 {
			t.Errorf("%q gave the placeholder %v", text, got)
		}
	})
}
