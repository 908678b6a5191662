package times

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// Forever is the duration that never ends. Compare with it before adding it to a time.
const Forever time.Duration = math.MaxInt64

// Days and weeks are fixed lengths: deadlines ignore daylight saving.
const (
	Day  = 24 * time.Hour
	Week = 7 * Day
)

const maxLength = 64

var (
	errNotDuration = errors.New(`it is not a duration; write one like 90s, 1d12h or "2 weeks", or forever`)

	term = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL*)\s*`)

	units = map[time.Duration]string{
		time.Nanosecond:  "ns",
		time.Microsecond: "us µs μs",
		time.Millisecond: "ms",
		time.Second:      "s sec secs second seconds",
		time.Minute:      "m min mins minute minutes",
		time.Hour:        "h hr hrs hour hours",
		Day:              "d day days",
		Week:             "w wk wks week weeks",
	}
	calendarUnit = regexp.MustCompile(`^(y|yrs?|years?|mo|mons?|months?)$`)
)

// ParseDuration reads Go's durations, with days and weeks, spelt-out units, spaces and any case,
// and "forever". It rounds up, so a deadline is never earlier than was written.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "+")
	switch {
	case text == "0":
		return 0, nil
	case strings.EqualFold(text, "forever"):
		return Forever, nil
	case text == "" || len(text) > maxLength:
		return 0, errNotDuration
	case text[0] == '-':
		return 0, errors.New("it is negative; write 0s for at once, or forever for never")
	}
	total := new(big.Rat)
	for text != "" {
		match := term.FindStringSubmatch(text)
		if match == nil {
			return 0, errNotDuration
		}
		text = text[len(match[0]):]
		if match[2] == "" && text != "" {
			return 0, errNotDuration
		}
		unit, err := parseUnit(match[2])
		if err != nil {
			return 0, err
		}
		count, _ := new(big.Rat).SetString(match[1])
		total.Add(total, count.Mul(count, big.NewRat(int64(unit), 1)))
	}
	nanoseconds := new(big.Int).Quo(total.Num(), total.Denom())
	if !total.IsInt() {
		nanoseconds.Add(nanoseconds, big.NewInt(1))
	}
	if !nanoseconds.IsInt64() || nanoseconds.Int64() == int64(Forever) {
		return 0, errors.New(`it is longer than 292 years; write "forever" to keep for good`)
	}
	return time.Duration(nanoseconds.Int64()), nil
}

func parseUnit(name string) (time.Duration, error) {
	switch {
	case name == "":
		return 0, errors.New("a number has no unit; add s, m, h, d or w")
	case name == "M":
		return 0, errors.New("the unit M could be months or minutes; write m for minutes, or days such as 30d")
	case calendarUnit.MatchString(strings.ToLower(name)):
		return 0, errors.New("months and years have no fixed length; write days, such as 30d or 365d")
	}
	for unit, spellings := range units {
		if strings.Contains(" "+spellings+" ", " "+strings.ToLower(name)+" ") {
			return unit, nil
		}
	}
	return 0, errors.New("it has an unknown unit or trailing text; the units are s, m, h, d and w")
}

// FormatDuration writes the shortest text that ParseDuration reads back, such as "1d12h".
func FormatDuration(d time.Duration) string {
	if d == Forever {
		return "forever"
	}
	if d < time.Minute {
		return d.String()
	}
	var text strings.Builder
	for i, unit := range []time.Duration{Day, time.Hour, time.Minute} {
		if d >= unit {
			fmt.Fprintf(&text, "%d%c", d/unit, "dhm"[i])
			d %= unit
		}
	}
	if d > 0 {
		text.WriteString(d.String())
	}
	return text.String()
}
