package shared

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestAStallIsNotRepaidFiftyfold(t *testing.T) {
	for took, want := range map[time.Duration]time.Duration{0: 0, 20 * time.Millisecond: time.Second, 18 * time.Second: 30 * time.Second} {
		if rest := Rest(took); rest != want {
			t.Errorf("after %s it rests for %s, want %s", took, rest, want)
		}
	}
}

func TestEveryCallerWaitsForARunThatBeganAfterItsCall(t *testing.T) {
	var (
		written atomic.Int64
		runs    Runs[string, int64]
		writers sync.WaitGroup
	)
	for range 32 {
		writers.Go(func() {
			for range 200 {
				if own := written.Add(1); runs.Next("day", written.Load) < own {
					t.Errorf("no run has seen write %d", own)
				}
			}
		})
	}
	if writers.Wait(); len(runs.last) > 0 {
		t.Errorf("%d keys are remembered", len(runs.last))
	}
}
