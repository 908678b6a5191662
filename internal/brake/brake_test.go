package brake

import (
	"math/rand/v2"
	"testing"
	"time"
)

var (
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	strict = Limits{Strict: true}
)

func TestWhichCountsHalt(t *testing.T) {
	for _, c := range []struct {
		limits Limits
		tally  Tally
		halts  bool
	}{
		{strict, Tally{Sudden: 10, Covered: 10}, false},
		{strict, Tally{Sudden: 11, Covered: 21}, true},
		{strict, Tally{Sudden: 11, Covered: 22}, false},
		{strict, Tally{Sudden: 100, Covered: 1000}, false},
		{strict, Tally{Sudden: 101, Covered: 1000}, true},
		{strict, Tally{Sudden: 3, Data: 3, Covered: 3}, false},
		{strict, Tally{Sudden: 4, Data: 4, Covered: 1000}, true},
		{Limits{Objects: 500}, Tally{Sudden: 500, Data: 500, Covered: 500}, false},
		{Limits{}, Tally{Sudden: 1, Covered: 1000}, true},
		{Limits{Objects: 2, Percent: 50}, Tally{Sudden: 5, Covered: 10}, false},
		{Limits{Objects: 2, Percent: 50}, Tally{Sudden: 6, Covered: 10}, true},
		{Limits{Off: true}, Tally{Sudden: 1e6, Data: 1e6, Covered: 1e6}, false},
	} {
		b := New(c.limits, Past{Approved: true})
		b.Count(c.tally, noon)
		if _, halted := b.Halt(); halted != c.halts || b.Holds(ByRule) != c.halts || b.Holds(ByObject) != c.halts || b.Holds(ByFinished) {
			t.Errorf("%+v gives %+v", c, b)
		}
	}
}

func TestAFirstDeletionHoldsOnlyTheRulesOwnDeadlines(t *testing.T) {
	b := New(strict, Past{})
	if _, asks := b.Halt(); asks || !b.Holds(ByRule) {
		t.Errorf("before the count it is %+v", b)
	}
	b.Count(Tally{Covered: 5, Waiting: 1}, noon)
	if halt, asks := b.Halt(); !asks || !halt.First() || halt.Objects != 1 || !b.Holds(ByRule) || b.Holds(ByObject) {
		t.Errorf("after it, %+v", b)
	}
	if b.Approve(); !b.Passed() || b.Holds(ByRule) {
		t.Errorf("once approved, %+v", b)
	}
	if own := New(Limits{Objects: 1}, Past{}); own.Holds(ByRule) {
		t.Error("a limit in the config is no approval")
	}
}

func TestOnlyAnApprovalOrAFullCountOfNothingEndsAHalt(t *testing.T) {
	halts := 0
	for seed := range uint64(200) {
		random, now := rand.New(rand.NewPCG(seed, 0)), noon
		b := New(strict, Past{Approved: true})
		for step := range 50 {
			now = now.Add(time.Minute)
			before, ends := b.Holds(ByObject), false
			switch random.IntN(6) {
			case 0:
				b.Arm(now)
			case 1:
				b.Approve()
				ends = true
			case 2: // A restart.
				halt, _ := b.Halt()
				b = New(strict, Past{Halt: halt, Counted: b.Passed(), Approved: true})
			default:
				tally := Tally{Covered: 200, Sudden: []int{0, 1, 150}[random.IntN(3)], Partial: random.IntN(2) == 0}
				counting := b.Counting()
				b.Count(tally, now)
				if ends = tally.Sudden == 0 && !tally.Partial; !before && b.Holds(ByObject) != (counting && tally.Sudden > 100) {
					t.Fatalf("seed %d, step %d: %+v gave %+v", seed, step, tally, b)
				}
			}
			if before {
				if halts++; b.Holds(ByObject) == ends {
					t.Fatalf("seed %d, step %d: it is %+v", seed, step, b)
				}
			}
		}
	}
	if halts < 500 {
		t.Errorf("only %d steps were halted", halts)
	}
}

func TestAClockThatIsSetBackRescuesNothing(t *testing.T) {
	b, earlier := New(strict, Past{Approved: true}), noon.Add(-time.Hour)
	b.Count(Tally{Sudden: 150, Covered: 150}, noon)
	if b.Arm(earlier); !b.Cutoff(earlier).Equal(noon) {
		t.Errorf("the cutoff is %s", b.Cutoff(earlier))
	}
}
